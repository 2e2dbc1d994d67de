#pragma once

#include "generators/sampler/select/recipe.hpp"
#include "harness/run/call.hpp"
#include "harness/run/features.hpp"
#include "model/verdict.hpp"

namespace warpsift::sampler {

/// Compares what a call of sampler.select left with what the reference allows.
Verdict judge_select(const Selection& recipe, const Contract& contract, const Call& call, Features& features);

}  // namespace warpsift::sampler
