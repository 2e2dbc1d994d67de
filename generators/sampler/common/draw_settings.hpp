// Draws a row's temperature and filters.
#pragma once

#include "generators/choices.hpp"
#include "generators/sampler/common/input_rules.hpp"

namespace warpsift::sampler {

/// Draws which settings a case may use.
UsedSettings draw_uses(Choices& choices, const InputRules& rules, int64_t vocab);

/// Draws usual, extreme and "off" values for the settings in `uses`.
Settings draw_settings(Choices& choices, const InputRules& rules, const UsedSettings& uses, int64_t vocab);

/// For half of the batches that have several entries, switches each setting off in about half of the entries.
/// A kernel that handles many rows in turn then gets rows that skip a stage between rows that do not.
void mix_settings(Choices& choices, Recipe& recipe);

/// Moves the row's top-p or min-p so that it cuts exactly at one of the row's tokens, or just beside it.
void aim_settings(Choices& choices, const Recipe& recipe, Row& row);

/// Changes settings where the contract does not admit them, alone or in this batch.
void conform_settings(Recipe& recipe, const InputRules& rules);

}  // namespace warpsift::sampler
