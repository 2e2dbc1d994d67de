#pragma once

#include "harness/supervisor/offers.hpp"
#include "model/report.hpp"

namespace warpsift {

/// Fills in what the entry point's contract and the device leave untested, with the target's reasons.
void list_untested(const Offer& offer, const DeviceInfo& device, EntryReport& report);

}  // namespace warpsift
