// The judges of the dispatcher ops. They read the inputs from the call, and trust nothing that a target
// wrote.
#pragma once

#include "generators/dispatcher/common/recipe.hpp"
#include "generators/dispatcher/route/recipe.hpp"
#include "harness/run/call.hpp"
#include "harness/run/features.hpp"
#include "model/contract.hpp"
#include "model/verdict.hpp"

namespace warpsift::dispatcher {

/// Compares whichever outputs the call has with the reference's buckets.
Verdict judge_permute(const Batch& batch, const Contract& contract, const Call& call, Features& features);

/// Compares `combined` with the reference's sums.
Verdict judge_combine(const Batch& batch, const Contract& contract, const Call& call, Features& features);

/// Compares the list of pairs, its length and its blocks' experts with the reference's buckets.
Verdict judge_align(const Batch& batch, const Contract& contract, const Call& call, Features& features);

/// Whether the reference decides a token, whichever right experts a target gives it.
bool is_clear_route(const RouteRecipe& recipe, const Contract& contract, int64_t token);

/// Compares each row's experts and weights with what the reference allows.
Verdict judge_route(const RouteRecipe& recipe, const Contract& contract, const Call& call,
                    Features& features);

}  // namespace warpsift::dispatcher
