#pragma once

#include "generators/sampler/domain.hpp"
#include "generators/shrinking.hpp"

namespace warpsift::sampler {

/// Runs every pass once: the batch, then the settings, then the values.
void shrink_recipe(Shrinking<Recipe>& shrinking, const Contract& contract);

/// The passes that shorten rows and make their values plainer.
void shrink_values(Shrinking<Recipe>& shrinking, const Domain& domain);

/// Numbers that are easier to read than `value`, the easiest first: those of `usual`, then its roundings.
std::vector<float> plainer_than(float value, std::initializer_list<float> usual);

}  // namespace warpsift::sampler
