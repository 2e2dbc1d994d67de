// Draws what a row holds.
#pragma once

#include "generators/choices.hpp"
#include "generators/sampler/common/input_rules.hpp"

namespace warpsift::sampler {

/// Draws a token id. It is often the first, the last or one beside the edge of a tile.
int64_t draw_token(Choices& choices, int64_t vocab);

/// Draws a row that has a distribution, in the recipe's dtype and vocabulary, with no filter on.
Row draw_row(Choices& choices, const Recipe& recipe, const InputRules& rules);

/// Draws a row whose probabilities are multiples of a power of two, so that sums are exact, and settings that
/// cut exactly at one of them.
Row draw_exact_row(Choices& choices, const Recipe& recipe, const InputRules& rules, const UsedSettings& uses);

/// Puts copies or neighbours of the row's `rank`th largest value elsewhere in it.
void plant_tie(Choices& choices, const Recipe& recipe, int64_t rank, Row& row);

/// Takes a row's distribution away, with NaN, +inf or a mask over all of it.
void break_row(Choices& choices, const Recipe& recipe, Row& row);

/// Bounds the magnitude of the row's largest logit, in every variation.
double maximum_bound(const Row& row, int64_t vocab);

}  // namespace warpsift::sampler
