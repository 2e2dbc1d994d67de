// The rule of a conventional test, for comparison: |actual - expected| <= t + t * |expected|.
#include <cmath>

#include "harness/schema/tolerances.hpp"
#include "model/float8.hpp"

namespace warpsift::schema {

void find_tolerances(ReferenceRunner& reference, const Results& /*actual*/,
                     std::vector<ResultComparison>& comparisons) {
  const bool is_narrow = reference.expansion().recipe().dtype != DType::float32;
  for (ResultComparison& each : comparisons) {
    if (is_integer(each.operand().dtype) || !each.has_suspects()) continue;
    // In float8, that is one unit in the last place.
    const double tolerance = is_float8(each.operand().dtype) ? 0.125 : is_narrow ? 1e-2 : 1e-5;
    // An element's tolerance is twice the distance by which it is moved.
    Values moved(each.size());
    for (int64_t i = 0; i < each.size(); ++i) {
      const double expected = each.expected(i);
      moved[i] = expected + (std::isfinite(expected) ? tolerance / 2 * (1 + std::abs(expected)) : 0);
    }
    each.widen(&moved);
  }
}

}  // namespace warpsift::schema
