// Draws cases of permute, combine and align, and the parts that cases of route have in common with them.
#pragma once

#include "generators/dispatcher/common/recipe.hpp"
#include "generators/sizes.hpp"

namespace warpsift::dispatcher {

/// Draws a batch inside the scope's contract.
Batch draw_batch(Verb verb, Choices& choices, const Scope& scope);

/// Draws the numbers in padding rows. They are finite unless `non_finite` is set.
GarbageValues draw_garbage_values(Choices& choices, bool non_finite);

/// Draws a factor for the routed experts' weights: that of a real model, or one below 1.
float draw_routed_scale(Choices& choices);

}  // namespace warpsift::dispatcher
