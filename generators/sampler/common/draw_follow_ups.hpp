// Draws and shrinks the parts of a recipe that concern randomness: uniforms, aimed seeds, and requests for
// the follow-up checks, which need launches of their own. Trials are the repeated draws of the `distribution`
// check.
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
struct BatchSizes {
  std::string_view name;  ///< The name of its height in a contract's limits.
  int64_t height;
  int64_t row_elements;
  int64_t row_storage;  ///< The elements of a row, gaps included.
};
BatchSizes batch_sizes_of(const Recipe& recipe);
BatchSizes batch_sizes_of(const Speculation& recipe);

/// The greatest allowed height from `least` to `wanted` that is cheap to launch, or else the batch's own.
int64_t height_of_copies(const BatchSizes& sizes, const Contract& contract, int64_t wanted, int64_t least);

/// The first says whether even the fewest trials would exceed the scope's budget. The second gives the number
/// of trials that fit it.
bool too_wide_for_trials(const BatchSizes& sizes, const Scope& scope);
int64_t trials_for(const BatchSizes& sizes, const Scope& scope);

/// Whether the harness passes a seed or a uniform for each row, which then decides that row's draw.
bool has_randomness_per_row(const Contract& contract);

/// Whether the contract implies that the rows of a call draw independently, and that a call can draw afresh.
bool draws_independently(const Contract& contract);

/// Gives a few recipes `trials`, `alone` or an aimed seed, and uniforms to those that can have them.
Recipe with_follow_ups(Recipe recipe, Choices& choices, const Scope& scope);

/// Draws a close look: a row of a few likely tokens with about `draws` trials, enough to detect a small bias.
/// Gives nothing unless the target draws independently.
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
