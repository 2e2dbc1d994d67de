// Contracts and entry points belong to the code under review, so a change could pass by testing less. This
// file finds out whether it does.
#pragma once

#include <string>
#include <vector>

#include "harness/supervisor/verdict/comparison.hpp"

namespace warpsift {

/// One sentence for each way in which the target is tested less than its baseline. Call it when both have
/// run, with their reports. `selected_before` is what the baseline's own settings file would have selected.
std::vector<std::string> narrowings(const Comparison& comparison, const Report& now, const Report& then,
                                    const EntrySelection& selected_before);

}  // namespace warpsift
