#pragma once

#include "harness/run/coverage_goal.hpp"

namespace warpsift::kv {

CoverageGoals write_coverage_goals(const Contract& contract);
CoverageGoals prefix_coverage_goals(const Contract& contract);

}  // namespace warpsift::kv
