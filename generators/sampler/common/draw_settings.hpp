// Draws a row's temperature and filters.
#pragma once

#include "generators/choices.hpp"
#include "generators/sampler/common/domain.hpp"

namespace warpsift::sampler {

/// Which settings a case may use.
Uses draw_uses(Choices& choices, const Domain& domain, int64_t vocab);

/// Usual, extreme and "off" values of the settings in `uses`.
Settings draw_settings(Choices& choices, const Domain& domain, const Uses& uses, int64_t vocab);

/// In half of the batches of several entries, switches each setting off in half of them. A kernel that
/// takes many rows in turn then meets rows that skip a stage between rows that do not.
void mix_settings(Choices& choices, Recipe& recipe);

/// Moves the row's top-p or min-p onto one of its tokens, or just beside it.
void aim_settings(Choices& choices, const Recipe& recipe, Row& row);

/// Changes settings where the contract does not admit them, alone or in this batch.
void conform_settings(Recipe& recipe, const Domain& domain);

}  // namespace warpsift::sampler
