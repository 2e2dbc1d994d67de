#include "generators/sampler/common/draw.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "generators/far.hpp"
#include "generators/sampler/common/dense_far.hpp"
#include "generators/sampler/common/draw_settings.hpp"
#include "generators/sampler/common/draw_values.hpp"
#include "generators/sampler/common/rows.hpp"
#include "model/errors.hpp"

namespace warpsift::sampler {
namespace {

/// The vocabularies of models from GPT-2 to Gemma, as trained and as padded, and then a larger one that no
/// tile divides.
constexpr std::array<int64_t, 15> typical_vocabularies{32000,  32064,  32768,  50257,  50304,
                                                       65536,  100278, 128256, 129280, 131072,
                                                       151665, 151936, 201088, 262144, 524291};
constexpr int64_t most_drawn_rows = 4096;

/// Draws the height of the batch, the rows that its `indices` name, and its padding.
void draw_batch(Choices& choices, const Scope& scope, const InputRules& rules, Recipe& recipe) {
  const Contract& contract = scope.contract;
  const int64_t high = std::clamp<int64_t>(scope.elements / recipe.vocab, 1, most_drawn_rows);
  const bool padded = rules.padded && choices.one_in(3);
  const bool indexed = contract.takes("indices") && choices.one_in(3);
  // Without indices each row is one draw, so a new count of rows is a new count of draws.
  std::optional<Contract> few_rows;
  if (!indexed && contains(contract.recompiles_on, "draws"))
    few_rows.emplace(contract).recompiles_on.emplace_back("rows");
  const Contract& heights = few_rows ? *few_rows : contract;
  const auto draw_height = [&](std::string_view name, bool of_graph) {
    if (of_graph) return draw_graph_height(choices, heights, name, high);
    return draw_size(choices, heights, name, scope.elements >= 1 << 20 ? (high + 7) / 8 : 1, high);
  };

  recipe.height = draw_height("rows", padded && !indexed);
  if (rules.empty_batch && contract.limit("rows").allows(0) && choices.one_in(64)) recipe.height = 0;
  if (indexed && recipe.height > 0) {
    recipe.draws.resize(draw_height("draws", padded));
    const int64_t first = choices.between(0, recipe.height - 1);
    const int64_t step = choices.between(0, recipe.height - 1);
    const int64_t repeats = choices.pick({1, 1, 2, 3});
    for (int64_t i = 0; i < recipe.outputs(); ++i) {
      recipe.draws[i].row =
          i < 4 ? choices.between(0, recipe.height - 1) : (first + i / repeats * step) % recipe.height;
    }
  }
  if (padded) {
    recipe.real_rows = draw_real_count(choices, recipe.outputs());
    recipe.garbage = choices.seed() + 1;
  }
}

/// Draws the index dtypes, the layouts and the seeds.
void draw_call_form(Choices& choices, const Contract& contract, Recipe& recipe) {
  const auto has = [&](std::string_view layout) { return contains(contract.layouts, layout); };
  recipe.input_placement = draw_placement(choices, recipe.vocab, has("row_stride"), has("offset"));
  recipe.output_placement =
      draw_placement(choices, recipe.vocab, has("strided_output"), has("strided_output"));
  if (contract.takes("top_k")) recipe.top_k_dtype = draw_integer_dtype(choices, contract);
  recipe.request_ids = draw_request_map(choices, contract, true);
  if (recipe.verb == Verb::filter) return;
  if (contract.takes("indices")) recipe.indices_dtype = draw_integer_dtype(choices, contract);
  recipe.tokens_dtype = draw_integer_dtype(choices, contract);
  recipe.seed = choices.seed();
  if (choices.one_in(4)) recipe.seed |= choices.seed() >> 1 << 32;
  recipe.offset = draw_offset(choices, contract);
  const bool omissible =
      contains(contract.omissible, "log_probs") || contains(contract.omissible, "raw_log_probs");
  recipe.log_probs = !omissible || !choices.one_in(3);
}

/// Gives a row its settings, and puts ties and edges where they cut.
void draw_filters(Choices& choices, const Recipe& recipe, const InputRules& rules, const UsedSettings& uses,
                  Row& row) {
  row.settings = draw_settings(choices, rules, uses, recipe.vocab);
  const Settings& settings = row.settings;
  if (choices.one_in(2)) {
    const int64_t cut = settings.top_k && !choices.one_in(6)
                            ? *settings.top_k
                            : choices.spread(1, std::min<int64_t>(recipe.vocab, 64));
    plant_tie(choices, recipe, settings.temperature == 0 ? 1 : cut, row);
  }
  if (choices.one_in(3)) aim_settings(choices, recipe, row);
}

void finish(Choices& choices, const InputRules& rules, const UsedSettings& uses, Recipe& recipe) {
  if (recipe.outputs() > most_drawn_entries) mix_settings(choices, recipe);
  if (rules.settings_per_draw) {
    for (int64_t i = 0; i < std::min<int64_t>(std::ssize(recipe.draws), 4); ++i) {
      if (choices.one_in(3)) recipe.draws[i].settings = draw_settings(choices, rules, uses, recipe.vocab);
    }
  }
  conform_settings(recipe, rules);
  draw_call_form(choices, rules.contract, recipe);
}

/// Converts a saved row to an entry of `recipe`, between logits and probabilities if they differ in that.
Row converted(const Recipe& saved, int64_t index, const Recipe& recipe) {
  Row row = saved.row_at(index);
  if (saved.input == recipe.input) return row;
  std::vector<float> values = values_of(saved, row);
  const float top = std::ranges::max(values);
  for (float& value : values) value = recipe.input == Input::probs ? std::exp(value - top) : std::log(value);
  row = exact_row(DType::float32, std::move(values));
  if (recipe.input == Input::probs) row.total = 1;
  return row;
}

}  // namespace

int64_t draw_vocab(Choices& choices, const Scope& scope, const InputRules& rules) {
  const Contract& contract = scope.contract;
  const int64_t room = scope.elements / std::max<int64_t>(1, contract.limit("rows").min);
  int64_t high = std::min<int64_t>(room, 1 << 20);
  // Large budgets are rare: most go to long rows, and the rest to tall batches.
  int64_t low = high >= 1 << 16 && !choices.one_in(4) ? high / 64 : 1;
  if (contract.takes("top_k") && rules.top_k_off == TopKOff::never) {
    while (rules.most_top_k(low) < rules.least_top_k() && low < most_vocab) ++low;
  }
  const auto fitting = std::ranges::upper_bound(typical_vocabularies, high) - typical_vocabularies.begin();
  if (fitting > 0 && choices.one_in(3))
    low = high = std::max(low, typical_vocabularies[choices.below(fitting)]);
  return draw_size(choices, contract, "vocab", low, std::max(low, high), typical_vocabularies);
}

Placement draw_placement(Choices& choices, int64_t vocab, bool row_stride, bool offset) {
  Placement placement;
  if (row_stride && choices.one_in(4)) {
    const int64_t to_aligned = 64 - vocab % 64;
    placement.row_gap =
        choices.pick({int64_t{1}, to_aligned, to_aligned % 8 + 8, int64_t{2}, int64_t{4}, vocab});
  }
  if (offset && choices.one_in(4)) placement.offset = choices.pick({1, 2, 3, 4, 7, 8, 64});
  return placement;
}

int64_t draw_offset(Choices& choices, const Contract& contract) {
  if ((!contract.takes("offset") && !contract.takes("positions")) || !choices.one_in(2)) return 0;
  return 4 * choices.spread(1, int64_t{1} << 40);
}

Recipe draw_recipe(Choices& choices, const Scope& scope, Verb verb) {
  const InputRules rules(scope.contract, verb);
  Recipe recipe{.verb = verb, .input = rules.input, .dtype = draw_value_dtype(choices, scope.contract)};
  recipe.vocab = draw_vocab(choices, scope, rules);
  draw_batch(choices, scope, rules, recipe);

  const UsedSettings uses = draw_uses(choices, rules, recipe.vocab);
  // A row that lies exactly on the edge of top-p tests little if the contract allows either answer there.
  const int exact_rarity = uses.top_p && scope.contract.rule_text("top_p_edge") == "either" ? 24 : 6;
  const int64_t entries =
      recipe.height == 0 ? 0 : choices.between(1, std::min(recipe.height, most_drawn_entries));
  for (int64_t i = 0; i < entries; ++i) {
    const bool exact = (uses.top_p || uses.min_p) && choices.one_in(exact_rarity);
    Row row = exact ? draw_exact_row(choices, recipe, rules, uses) : draw_row(choices, recipe, rules);
    if (!exact) draw_filters(choices, recipe, rules, uses, row);
    if (rules.non_finite >= NonFinite::tolerated && choices.one_in(16)) break_row(choices, recipe, row);
    recipe.rows.push_back(std::move(row));
  }
  finish(choices, rules, uses, recipe);
  const auto fits = [&] { return !outside(recipe, scope.contract); };
  // With indices, a far input has unused rows, whose count would cost a compilation.
  if (recipe.draws.empty() || !contains(scope.contract.recompiles_on, "rows"))
    draw_far(choices, scope, recipe.far, fits);
  if (recipe.far == 0) draw_far(choices, scope, recipe.far_output, fits);
  if (recipe.draws.empty() && !recipe.real_rows)
    draw_far_dense(choices, scope, recipe.vocab + recipe.input_placement.row_gap, recipe.far_dense, fits);
  return recipe;
}

Recipe vary_recipe(const Recipe& saved, Choices& choices, const Scope& scope) {
  const InputRules rules(scope.contract, saved.verb);
  Recipe recipe{.verb = saved.verb,
                .input = rules.input,
                .dtype = preferred_dtype(scope.contract.dtypes, saved.dtype),
                .vocab = saved.vocab};
  draw_batch(choices, scope, rules, recipe);

  const UsedSettings uses = draw_uses(choices, rules, recipe.vocab);
  for (int64_t i = 0; i < std::min({recipe.height, saved.height, most_drawn_entries}); ++i) {
    Row row = converted(saved, choices.between(0, saved.height - 1), recipe);
    draw_filters(choices, recipe, rules, uses, row);
    recipe.rows.push_back(std::move(row));
  }
  if (recipe.rows.empty()) return draw_recipe(choices, scope, saved.verb);
  finish(choices, rules, uses, recipe);
  const bool fits = recipe.vocab <= most_elements / 2 / std::max(recipe.height, recipe.outputs());
  return fits && !outside(recipe, scope.contract) ? recipe : draw_recipe(choices, scope, saved.verb);
}

Recipe import_logits(const Tensor& logits, Verb verb) {
  const Shape& shape = logits.layout().shape;
  if (shape.empty() || shape.size() > 2) {
    throw InputError(
        fmt::format("logits must be [rows, vocab] or [vocab], not a tensor of {} dimensions", shape.size()));
  }
  if (logits.dtype() != DType::float32 && size_of(logits.dtype()) != 2) {
    throw InputError(
        fmt::format("logits must be float32, float16 or bfloat16, not {}", name_of(logits.dtype())));
  }
  Recipe recipe{
      .verb = verb, .dtype = logits.dtype(), .vocab = shape.back(), .height = logits.layout().lines()};
  const int64_t elements = logits.layout().elements();
  if (elements == 0 || elements > most_elements || recipe.vocab > most_vocab || recipe.height > most_rows) {
    throw InputError(
        fmt::format("logits of {} x {} do not fit a case, which holds 1 to 2^20 rows, 1 to 2^24 tokens a row "
                    "and 2^28 values",
                    recipe.height, recipe.vocab));
  }
  for (int64_t row = 0; row < recipe.height; ++row) {
    std::vector<float> values(recipe.vocab);
    for (int64_t token = 0; token < recipe.vocab; ++token) {
      values[token] =
          static_cast<float>(shape.size() == 1 ? logits.number({token}) : logits.number({row, token}));
    }
    recipe.rows.push_back(exact_row(recipe.dtype, std::move(values)));
  }
  return recipe;
}

}  // namespace warpsift::sampler
