#pragma once

#include <vector>

#include "harness/schema/comparison.hpp"
#include "harness/schema/oracle.hpp"

namespace warpsift::schema {

/// Runs the reference with errors for as long as that may clear an element that differs from it.
void find_tolerances(Oracle& oracle, const Results& actual, std::vector<ResultComparison>& comparisons);

}  // namespace warpsift::schema
