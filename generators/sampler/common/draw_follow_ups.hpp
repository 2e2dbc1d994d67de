// Draws and shrinks what asks for the checks that need launches of their own, and aims uniforms.
#pragma once

#include <string_view>

#include "generators/sampler/common/recipe.hpp"
#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"
#include "model/names.hpp"

namespace warpsift::sampler {

struct Speculation;

BOOST_DEFINE_ENUM_CLASS(Randomness, independent, unspecified);

inline constexpr int64_t fewest_drawn_trials = 512;

/// The sizes of a batch whose rows are to be copied for its trials.
struct Extent {
  std::string_view name;  ///< Of its height, in a contract's limits.
  int64_t height;
  int64_t row_elements;
  int64_t row_storage;  ///< The same with the gaps.
};
Extent extent_of(const Recipe& recipe);
Extent extent_of(const Speculation& recipe);

/// The greatest allowed height from `least` to `wanted` that is cheap to launch, or else the batch's own.
int64_t height_of_copies(const Extent& extent, const Contract& contract, int64_t wanted, int64_t least);

/// Whether a batch is too costly for even the fewest trials, and how many the scope's budget pays for.
bool too_wide_for_trials(const Extent& extent, const Scope& scope);
int64_t trials_for(const Extent& extent, const Scope& scope);

/// Whether something that the harness passes decides each draw by itself.
bool has_own_coins(const Contract& contract);

/// Whether the contract implies that the rows of a call draw independently, and that a call can draw afresh.
bool draws_independently(const Contract& contract);

/// Gives a few recipes `trials`, `alone` or an aimed seed, and uniforms to those that can have them.
Recipe with_follow_ups(Recipe recipe, Choices& choices, const Scope& scope);

/// A row of a few likely tokens with about `draws` trials, if the contract leaves its token to chance.
std::optional<Recipe> draw_close_look(Choices& choices, const Contract& contract, int64_t draws);

/// The least height of a batch for a close look. Where each height recompiles, the batch has to be as tall as
/// its copies will be.
int64_t close_look_height(Choices& choices, const Contract& contract);

/// Takes away the trials that a failure does not need.
template <class R>
void shrink_trials(Shrinking<R>& shrinking) {
  shrinking.attempt([](R& recipe) { recipe.trials = 0; });
  // In large steps only: with barely enough draws, no plainer row would fail any more.
  while (shrinking.best().trials >= 8 * fewest_drawn_trials &&
         shrinking.attempt([](R& recipe) { recipe.trials /= 8; })) {
  }
}

}  // namespace warpsift::sampler
