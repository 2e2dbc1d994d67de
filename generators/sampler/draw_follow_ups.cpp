#include "generators/sampler/draw_follow_ups.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "generators/sampler/draw.hpp"
#include "generators/sampler/draw_values.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t fewest_trials = 512;
constexpr int64_t most_drawn_trials = 1 << 18;
/// On an emulator or in Python, a row costs about as much as this many elements, however short it is.
constexpr int64_t elements_per_draw = 64;
constexpr float below_one = 0x1.fffffep-1F;

/// A step of the row's cumulative distribution, in the order of the ids and under top-k alone.
float draw_step(Choices& choices, const Recipe& recipe, const Row& row) {
  const std::vector<float> values = values_of(recipe, row);
  if (std::ranges::any_of(values, [](float value) { return std::isnan(value); })) return 0;
  std::vector<float> ranked = values;
  const auto cut = ranked.begin() + std::min(row.settings.top_k.value_or(recipe.vocab), recipe.vocab) - 1;
  std::ranges::nth_element(ranked, cut, std::greater());
  const double top = std::ranges::max(values);
  const double divisor = row.settings.temperature == 0 ? 1 : row.settings.temperature;
  const auto mass = [&](int64_t count) {
    return std::transform_reduce(values.begin(), values.begin() + count, 0.0, std::plus(), [&](double value) {
      if (value < *cut) return 0.0;
      return recipe.input == Input::probs ? value : std::exp((value - top) / divisor);
    });
  };
  const double step = mass(draw_token(choices, recipe.vocab)) / mass(recipe.vocab);
  if (!std::isfinite(step)) return 0;
  const float beside = stepped(DType::float32, static_cast<float>(step), choices.pick({0, 0, -1, 1}));
  return beside > 0 ? std::min(beside, below_one) : 0;
}

void aim_uniforms(Choices& choices, Recipe& recipe) {
  for (Row& row : recipe.rows) {
    const int aim = choices.weighted({2, 1, 2, 2});
    if (aim == 1) row.settings.uniform = 0;
    if (aim == 2) row.settings.uniform = below_one;
    if (aim == 3) row.settings.uniform = draw_step(choices, recipe, row);
  }
}

/// Spends the case's budget on draws, for which its rows may have to be shorter.
Recipe with_trials(Recipe recipe, Choices& choices, const Scope& scope) {
  const Contract& contract = scope.contract;
  const int64_t room = std::max(scope.elements, 256 * fewest_trials);
  if (recipe.vocab > room / fewest_trials) {
    recipe = draw_recipe(choices, {contract, choices.pick({128, 16, 1024})}, recipe.verb);
  }
  const std::string_view height = recipe.draws.empty() ? "rows" : "draws";
  const int64_t at_once = contains(contract.recompiles_on, height)
                              ? recipe.outputs()
                              : std::min({most_trials_at_once, contract.limit(height).max,
                                          contract.limit("elements").max / recipe.vocab});
  const int64_t wanted = std::clamp(scope.elements / elements_per_draw, fewest_trials, most_drawn_trials);
  const int64_t launches = std::max<int64_t>(8, wanted / most_trials_at_once);
  recipe.trials = std::min({wanted, room / recipe.vocab, launches * at_once});
  return recipe;
}

}  // namespace

bool has_own_coins(const Contract& contract) { return contract.takes("seeds") || contract.takes("uniforms"); }

bool draws_independently(const Contract& contract) {
  if (contract.rule<Randomness>("randomness") != Randomness::independent) return false;
  if (has_own_coins(contract)) return true;
  // Equal rows of such a batch get equal tokens, as do equal calls of such an entry point.
  return !contract.batch_invariant &&
         (!contract.repeatable || contract.takes("seed") || contract.takes("offset"));
}

Recipe with_follow_ups(Recipe recipe, Choices& choices, const Scope& scope) {
  const Contract& contract = scope.contract;
  if (recipe.verb == Verb::sample && draws_independently(contract) && choices.one_in(64)) {
    recipe = with_trials(std::move(recipe), choices, scope);
  }
  if (contract.takes("uniforms")) aim_uniforms(choices, recipe);
  recipe.alone = contract.batch_invariant && choices.one_in(24);
  return recipe;
}

void shrink_follow_ups(Shrinking<Recipe>& shrinking) {
  shrinking.attempt([](Recipe& recipe) { recipe.alone = false; });
  shrinking.attempt([](Recipe& recipe) { recipe.trials = 0; });
  // In large steps only: with barely enough draws, no plainer row would fail any more.
  while (shrinking.best().trials >= 8 * fewest_trials &&
         shrinking.attempt([](Recipe& recipe) { recipe.trials /= 8; })) {
  }
  shrinking.attempt([](Recipe& recipe) {
    Recipe::each_settings(recipe, [](Settings& settings) { settings.uniform.reset(); });
  });
}

}  // namespace warpsift::sampler
