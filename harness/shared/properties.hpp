// Drives the generators with RapidCheck, which draws the cases of `check` and helps to shrink them.
#pragma once

#include <cstdint>
#include <functional>

#include "harness/shared/plan.hpp"

namespace warpsift {

/// Case `index` of `check`. It depends on the seed, the op, the contract and the size range, and on nothing
/// else.
Case indexed_case(const Plan& plan, const Entry& entry, int64_t index);

/// Lets RapidCheck shrink that case's choices, offering at most `most_offers` smaller cases to `still_fails`.
void shrink_indexed_case(const Plan& plan, const Entry& entry, int64_t index, int most_offers,
                         const std::function<bool(const Case&)>& still_fails);

}  // namespace warpsift
