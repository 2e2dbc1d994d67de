#include "generators/sampler/common/draw_follow_ups.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "generators/sampler/common/aimed_seeds.hpp"
#include "generators/sampler/common/draw.hpp"
#include "generators/sampler/common/draw_settings.hpp"
#include "generators/sampler/common/draw_values.hpp"
#include "generators/sampler/verify/recipe.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t most_drawn_trials = 1 << 18;
constexpr int64_t most_trials_at_once = 4096;
constexpr int64_t most_elements_at_once = 1 << 22;
/// On an emulator or in Python, a row costs about as much as this many elements, however short it is.
constexpr int64_t elements_per_draw = 64;
constexpr float below_one = 0x1.fffffep-1F;

/// Draws a uniform on or beside a step of the row's cumulative distribution. Tokens are summed in the order
/// of their ids, and only top-k is applied.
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

/// At offset 0, a row's position is its number.
void aim_seeds(Choices& choices, const Contract& contract, Recipe& recipe) {
  if (!aims_seeds(choices, contract) || recipe.real_row_count() == 0) return;
  recipe.offset = 0;
  if (contract.takes("seed")) recipe.seed = aimed_batch_seed(choices, recipe.real_row_count(), recipe.vocab);
  if (!contract.takes("seeds")) return;
  const int64_t row = choices.between(0, recipe.real_row_count() - 1);
  recipe.settings_of(row).request_seed =
      aimed_request_seed(choices, contract.takes("positions") ? row : 0, recipe.vocab);
}

int64_t room_for_trials(const Scope& scope) { return std::max(scope.elements, 256 * fewest_drawn_trials); }

}  // namespace

BatchSizes batch_sizes_of(const Recipe& recipe) {
  const int64_t gap = std::max(recipe.input_placement.row_gap, recipe.output_placement.row_gap);
  return {recipe.draws.empty() ? "rows" : "draws", recipe.outputs(), recipe.vocab, recipe.vocab + gap};
}

BatchSizes batch_sizes_of(const Speculation& recipe) {
  const int64_t gap = std::max(recipe.target_placement.row_gap, recipe.draft_placement.row_gap);
  const int64_t positions = recipe.drafts + 1;
  return {"rows", recipe.height, positions * recipe.vocab, positions * (recipe.vocab + gap)};
}

int64_t height_of_copies(const BatchSizes& sizes, const Contract& contract, int64_t wanted, int64_t least) {
  if (contains(contract.recompiles_on, sizes.name) || contains(contract.recompiles_on, "draws"))
    return sizes.height;
  int64_t height =
      std::min({wanted, most_trials_at_once, most_elements_at_once / sizes.row_storage,
                contract.limit("elements").max / sizes.row_elements, contract.limit("draws").max});
  while (height >= least && size_outside(contract, {{sizes.name, height}, {"draws", height}})) --height;
  return height >= least ? height : sizes.height;
}

bool too_wide_for_trials(const BatchSizes& sizes, const Scope& scope) {
  return sizes.row_elements > room_for_trials(scope) / fewest_drawn_trials;
}

int64_t trials_for(const BatchSizes& sizes, const Scope& scope) {
  const int64_t wanted =
      std::clamp(scope.elements / elements_per_draw, fewest_drawn_trials, most_drawn_trials);
  const int64_t launches = std::max<int64_t>(8, wanted / most_trials_at_once);
  return std::min({wanted, room_for_trials(scope) / sizes.row_elements,
                   launches * height_of_copies(sizes, scope.contract, wanted, 1)});
}

bool has_randomness_per_row(const Contract& contract) {
  return contract.takes("seeds") || contract.takes("uniforms");
}

bool draws_independently(const Contract& contract) {
  if (contract.rule<Randomness>("randomness") != Randomness::independent) return false;
  if (has_randomness_per_row(contract)) return true;
  // A batch-invariant target gives equal rows equal tokens, and a repeatable one without a seed does so for
  // equal calls.
  return !contract.batch_invariant &&
         (!contract.repeatable || contract.takes("seed") || contract.takes("offset"));
}

int64_t close_look_height(Choices& choices, const Contract& contract) {
  if (!contains(contract.recompiles_on, "rows") && !contains(contract.recompiles_on, "draws"))
    return least_size(contract.limit("rows"));
  Contract few_rows = contract;
  few_rows.recompiles_on.emplace_back("rows");
  return draw_size(choices, few_rows, "rows", most_trials_at_once, most_trials_at_once);
}

std::optional<Recipe> draw_close_look(Choices& choices, const Contract& contract, int64_t draws) {
  if (!draws_independently(contract)) return std::nullopt;
  const InputRules rules(contract, Verb::sample);
  Recipe recipe{
      .verb = Verb::sample, .input = rules.input, .dtype = preferred_dtype(contract.dtypes, DType::float32)};
  recipe.vocab = draw_size(choices, contract, "vocab", 4, 4);
  recipe.height = close_look_height(choices, contract);
  Row row{.fill = {FillPattern::bell}};
  row.fill.scale = 0.25F;
  row.fill.seed = choices.seed();
  if (recipe.input == Input::probs) {
    row.fill.exponent = true;
    row.total = 1;
  }
  recipe.rows = {row};
  conform_settings(recipe, rules);
  recipe.seed = choices.seed();
  recipe.log_probs = false;
  // Two rows of a batch share its trials.
  recipe.trials = draws * std::min<int64_t>(recipe.height, 2);
  return outside(recipe, contract) ? std::nullopt : std::optional(recipe);
}

Recipe with_follow_ups(Recipe recipe, Choices& choices, const Scope& scope) {
  const Contract& contract = scope.contract;
  if (recipe.verb == Verb::sample && draws_independently(contract) && choices.one_in(64)) {
    // The case's budget goes to draws, for which its rows may have to be shorter.
    if (too_wide_for_trials(batch_sizes_of(recipe), scope))
      recipe = draw_recipe(choices, {contract, choices.pick({128, 16, 1024})}, recipe.verb);
    recipe.trials = trials_for(batch_sizes_of(recipe), scope);
  }
  if (contract.takes("uniforms")) aim_uniforms(choices, recipe);
  aim_seeds(choices, contract, recipe);
  recipe.alone = draw_alone(choices, contract);
  return recipe;
}

}  // namespace warpsift::sampler
