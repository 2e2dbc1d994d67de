// From a recipe of sampler.verify to the tensors of a call.
#pragma once

#include "generators/sampler/verify/recipe.hpp"
#include "harness/run/call.hpp"

namespace warpsift::sampler {

/// Declares and fills the arguments.
void expand_speculation(const Speculation& recipe, const Contract& contract, Call& call);

}  // namespace warpsift::sampler
