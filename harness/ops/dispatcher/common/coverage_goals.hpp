#pragma once

#include "generators/dispatcher/common/recipe.hpp"
#include "harness/run/coverage_goal.hpp"

namespace warpsift::dispatcher {

CoverageGoals batch_coverage_goals(Verb verb, const Contract& contract);
CoverageGoals route_coverage_goals(const Contract& contract);

}  // namespace warpsift::dispatcher
