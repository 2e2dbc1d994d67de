// Draws a row's temperature and filters.
#pragma once

#include "generators/choices.hpp"
#include "generators/sampler/common/domain.hpp"

namespace warpsift::sampler {

/// Which settings a case may use.
Uses draw_uses(Choices& choices, const Domain& domain, int64_t vocab);

/// Usual, extreme and "off" values of the settings in `uses`.
Settings draw_settings(Choices& choices, const Domain& domain, const Uses& uses, int64_t vocab);

/// Moves the row's top-p or min-p onto one of its tokens, or just beside it.
void aim_settings(Choices& choices, const Recipe& recipe, Row& row);

/// Changes settings where the contract does not admit them, alone or in this batch.
void conform_settings(Recipe& recipe, const Domain& domain);

}  // namespace warpsift::sampler
