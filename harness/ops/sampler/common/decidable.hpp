// Keeps the cases that rounding leaves undecided a minority.
#pragma once

#include "generators/sampler/common/recipe.hpp"
#include "generators/sizes.hpp"

namespace warpsift::sampler {

/// Like `draw_recipe`, but if rounding would leave a small case undecided, it usually draws another of the
/// same dtype. One such case in four stays, since a kernel must still give a consistent answer there.
Recipe draw_decidable_recipe(Choices& choices, const Scope& scope, Verb verb);

}  // namespace warpsift::sampler
