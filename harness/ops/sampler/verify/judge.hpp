#pragma once

#include "generators/sampler/verify/recipe.hpp"
#include "harness/run/call.hpp"
#include "harness/run/features.hpp"
#include "model/verdict.hpp"

namespace warpsift::sampler {

/// Follows each request along the tokens that the target emitted, and asks the reference about every step.
Verdict judge_verify(const Speculation& recipe, const Contract& contract, const Call& call,
                     Features& features);

}  // namespace warpsift::sampler
