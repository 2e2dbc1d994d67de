// Reviews a change's contracts and entry points, which belong to the code under review.
#pragma once

#include <string>
#include <vector>

#include "harness/supervisor/verdict/comparison.hpp"

namespace warpsift {

/// A sentence for each way in which the target is tested less than its baseline. Call it when both have run.
std::vector<std::string> narrowings(Session& target, Session& baseline, const Comparison& comparison);

}  // namespace warpsift
