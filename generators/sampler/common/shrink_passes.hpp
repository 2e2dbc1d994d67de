// What the files of the shrinker share.
#pragma once

#include "generators/sampler/common/domain.hpp"
#include "generators/shrink_fields.hpp"

namespace warpsift::sampler {

/// Shortens the rows, lists their values if it can, and makes those plainer.
void shrink_rows(Shrinking<Recipe>& search, const Domain& domain);

/// Makes the values of the entry `index`, which lists them, plainer.
void simplify_listed_row(Shrinking<Recipe>& search, std::size_t index);

/// Gives an entry these values. Probabilities become weights, scaled to the sum that the row had.
void set_values(const Recipe& recipe, Row& row, std::vector<float> values);

/// Numbers that are easier to read than `value`, the easiest first: those of `usual`, then its roundings.
std::vector<float> plainer_than(float value, std::initializer_list<float> usual);

}  // namespace warpsift::sampler
