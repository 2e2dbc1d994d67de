// What the files of the shrinker share.
#pragma once

#include "generators/sampler/common/input_rules.hpp"
#include "generators/shrink_fields.hpp"

namespace warpsift::sampler {

/// Shortens the rows, lists their values if it can, and makes those plainer.
void shrink_rows(Shrinking<Recipe>& search, const InputRules& rules);

/// Makes the values of the entry `index`, which lists them, plainer.
void simplify_listed_row(Shrinking<Recipe>& search, std::size_t index);

/// Gives an entry these values. Probabilities become weights, scaled to the sum that the row had.
void set_values(const Recipe& recipe, Row& row, std::vector<float> values);

/// Runs `passes` on a recipe that has a vocabulary and a seed, and then lowers the seed. If `by_luck` says
/// that a failure depends on a lucky draw, each candidate is tried with several seeds, since a smaller case
/// may need another seed to show the same bug.
template <class R, class ByLuck, class Passes>
void shrink_seeded(Shrinking<R>& shrinking, const Contract& contract, ByLuck by_luck, Passes passes) {
  Shrinking<R> search(shrinking.best(), [&](R candidate) {
    const R& best = shrinking.best();
    candidate.seed = best.seed;
    if (candidate == best || !worth_trying(contract, "vocab", best.vocab, candidate.vocab)) return false;
    for (int tries = by_luck(candidate) ? 4 : 1; tries > 0;
         --tries, candidate.seed = (candidate.seed + 1) % 1000) {
      if (shrinking.attempt([&](R& recipe) { recipe = candidate; })) return true;
    }
    return false;
  });
  passes(search);
  for (uint64_t seed = 0; seed < std::min<uint64_t>(8, shrinking.best().seed); ++seed)
    shrinking.attempt([=](R& recipe) { recipe.seed = seed; });
}

/// Lowers the height of a batch that repeats its `entries`. The failure then lies in the last row, so that
/// is tried alone. `entry_at` makes an entry of a row.
template <class R, class Entry, class EntryAt>
void shrink_height(Shrinking<R>& search, std::vector<Entry> R::*entries, EntryAt entry_at) {
  const auto set_height = [=](R& recipe, int64_t height) {
    recipe.height = height;
    (recipe.*entries).resize(std::min(std::ssize(recipe.*entries), height));
    if constexpr (requires { recipe.real_rows; })
      recipe.real_rows = std::min(recipe.real_rows, std::optional(height));
  };
  search.lower(search.best().height, 1, set_height);
  for (const int64_t height : {int64_t{1}, search.best().height}) {
    if (search.best().height <= 1 || (height > 1 && (search.best().*entries).size() == 1)) return;
    search.attempt([&](R& recipe) {
      recipe.*entries = {std::invoke(entry_at, recipe, recipe.height - 1)};
      set_height(recipe, height);
    });
  }
}

/// Runs every pass of sampler.filter and sampler.sample once: the batch, then the settings, then the rows.
void shrink_recipe(Shrinking<Recipe>& shrinking, const Contract& contract);

}  // namespace warpsift::sampler
