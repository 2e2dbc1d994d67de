#pragma once

#include "generators/sampler/recipe.hpp"
#include "harness/run/call.hpp"
#include "harness/run/features.hpp"
#include "model/verdict.hpp"

namespace warpsift::sampler {

/// Compares what the call left with what the oracle allows.
Verdict judge(const Recipe& recipe, const Contract& contract, const Call& call, Features& features);

}  // namespace warpsift::sampler
