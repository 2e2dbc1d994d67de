#pragma once

#include "harness/supervisor/target/description.hpp"
#include "model/report.hpp"

namespace warpsift {

/// Fills in what the entry point's contract and the device leave untested, with the target's reasons.
void list_untested(const DescribedEntry& described, const DeviceInfo& device, EntryReport& report);

/// Lists far cases as untested, given the verdict on one that did not fit in the worker's address space.
void list_far_without_room(const Verdict& verdict, EntryReport& report);

/// Lists as untested the features that a target refused in a case, and that its contract had not promised.
void list_refused(const Verdict& verdict, EntryReport& report);

/// Whether `list_refused` has added this item.
bool is_refused(const LeftOut& item);

}  // namespace warpsift
