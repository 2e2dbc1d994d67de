#pragma once

#include <vector>

#include "harness/schema/comparison.hpp"
#include "harness/schema/reference_runner.hpp"

namespace warpsift::schema {

/// Runs the reference with simulated errors until every element is within its tolerance, or the runs are used
/// up.
void find_tolerances(ReferenceRunner& reference, const Results& actual,
                     std::vector<ResultComparison>& comparisons);

}  // namespace warpsift::schema
