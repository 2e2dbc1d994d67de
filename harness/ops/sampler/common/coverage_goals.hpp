#pragma once

#include "harness/run/coverage_goal.hpp"

namespace warpsift::sampler {

CoverageGoals filter_coverage_goals(const Contract& contract);
CoverageGoals select_coverage_goals(const Contract& contract);
CoverageGoals verify_coverage_goals(const Contract& contract);

}  // namespace warpsift::sampler
