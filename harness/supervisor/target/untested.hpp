#pragma once

#include "harness/supervisor/target/description.hpp"
#include "model/report.hpp"

namespace warpsift {

/// Fills in what the entry point's contract and the device leave untested, with the target's reasons.
void list_untested(const DescribedEntry& described, const DeviceInfo& device, EntryReport& report);

/// Adds what a target has refused in a case without ever declaring it.
void list_refused(const Verdict& verdict, EntryReport& report);

/// Whether `list_refused` has added this item.
bool is_refused(const LeftOut& item);

}  // namespace warpsift
