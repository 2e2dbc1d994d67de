#include "harness/schema/tolerances.hpp"

#include <algorithm>

namespace warpsift::schema {

/// An element is wrong once this many runs with errors have not moved the reference far enough.
constexpr int64_t noisy_runs = 32;

void find_tolerances(ReferenceRunner& reference, const Results& actual,
                     std::vector<ResultComparison>& comparisons) {
  const auto may_clear = [](const ResultComparison& each) {
    return each.has_suspects() && !each.operand().argument.exact;
  };
  for (int64_t run = 1; run <= noisy_runs && std::ranges::any_of(comparisons, may_clear); ++run) {
    const std::optional<Results> noisy = reference.run(run, &actual);
    for (ResultComparison& each : comparisons)
      each.widen(noisy ? &noisy->at(each.operand().argument.index) : nullptr);
  }
  for (ResultComparison& each : comparisons) each.excuse_ill_conditioned();
}

}  // namespace warpsift::schema
