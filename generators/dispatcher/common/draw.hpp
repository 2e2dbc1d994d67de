#pragma once

#include "generators/choices.hpp"
#include "generators/dispatcher/common/recipe.hpp"
#include "generators/sizes.hpp"

namespace warpsift::dispatcher {

/// Draws a batch for permute, combine or align, inside the scope's contract.
Batch draw_batch(Verb verb, Choices& choices, const Scope& scope);

}  // namespace warpsift::dispatcher
