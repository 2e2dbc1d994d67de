#pragma once

#include <vector>

#include "harness/schema/comparison.hpp"
#include "harness/schema/reference_runner.hpp"

namespace warpsift::schema {

/// Runs the reference with errors for as long as that may clear an element that differs from it.
void find_tolerances(ReferenceRunner& reference, const Results& actual,
                     std::vector<ResultComparison>& comparisons);

}  // namespace warpsift::schema
