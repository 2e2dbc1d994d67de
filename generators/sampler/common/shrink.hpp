#pragma once

#include "generators/sampler/common/recipe.hpp"
#include "generators/shrinking.hpp"
#include "model/contract.hpp"

namespace warpsift::sampler {

/// Runs every pass once: the batch, then the settings, then the rows.
void shrink_recipe(Shrinking<Recipe>& shrinking, const Contract& contract);

}  // namespace warpsift::sampler
