// Draws and shrinks what asks for the checks that need launches of their own, and aims uniforms.
#pragma once

#include <array>

#include "generators/sampler/recipe.hpp"
#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"

namespace warpsift::sampler {

enum class Randomness { independent, unspecified };
constexpr auto names(Randomness) { return std::array{"independent", "unspecified"}; }

/// The most draws that one launch of a recipe's trials makes.
inline constexpr int64_t most_trials_at_once = 4096;

/// Whether something that the harness passes decides each draw by itself.
bool has_own_coins(const Contract& contract);

/// Whether the contract implies that the rows of a call draw independently, and that a call can draw afresh.
bool draws_independently(const Contract& contract);

/// Gives a few recipes `trials` or `alone`, and uniforms to those that can have them.
Recipe with_follow_ups(Recipe recipe, Choices& choices, const Scope& scope);

/// Takes away as much of that as a failure does not need.
void shrink_follow_ups(Shrinking<Recipe>& shrinking);

}  // namespace warpsift::sampler
