#include "harness/ops/sampler/common/features.hpp"

#include <cmath>

#include "generators/sampler/common/input_rules.hpp"
#include "harness/ops/sampler/common/spec.hpp"

namespace warpsift::sampler {
namespace {

/// A coarse exponent, which takes eight powers of two as one step.
int64_t magnitude(double value) {
  return std::isnormal(value) ? std::ilogb(value) >> 3 : value == 0 ? -200 : 200;
}

void add_row_traits(const Recipe& recipe, const Rules& rules, int64_t output, Traits& traits) {
  const std::vector<float> values = values_of(recipe, recipe.row_at(recipe.source_of(output)));
  if (!has_distribution(values, rules.probs)) {
    traits.insert("no_distribution");
    return;
  }
  if (contains(values, -infinity)) traits.insert("masked");
  const Settings& settings = recipe.settings_of(output);
  Scratch scratch(values.size());
  const Weights weights(values, settings.temperature, rules);
  const Filters filters{settings.temperature, settings.top_k, settings.top_p, settings.min_p};
  if (find_survivors(weights, filters, scratch).split_tie > 0) traits.insert("tie");
}

}  // namespace

void note_requests(const RequestMap& map, int64_t rows, Features& features) {
  if (map.is_identity() || !features.wanted()) return;
  const Slots slots = map.slots(rows);
  const bool shared = std::ssize(slots.first_row) - map.unused < rows;
  features.note("request_ids",
                (std::ranges::is_sorted(slots.of_row) ? 0 : 1) + (shared ? 2 : 0) + (map.unused > 0 ? 4 : 0));
}

void note_batch(const Recipe& recipe, Features& features) {
  if (!features.wanted()) return;
  note_requests(recipe.request_ids, recipe.real_row_count(), features);
  if (recipe.far_dense > 0) features.note("far_dense", recipe.far_dense >> 31);
  const auto dtype = static_cast<int64_t>(recipe.dtype);
  features.note_count("vocab", recipe.vocab);
  features.note_count("outputs", recipe.outputs());
  features.note("vocab past a vector", dtype * 8 + recipe.vocab % 8);
  features.note("row stride past a vector", dtype * 8 + (recipe.vocab + recipe.input_placement.row_gap) % 8);
  features.note("offset", dtype * 8 + recipe.input_placement.offset % 8);
  features.note("strided output", recipe.output_placement == Placement{} ? -1 : dtype);
  features.note_count("padding rows", recipe.outputs() - recipe.real_row_count());
  if (recipe.far + recipe.far_output > 0)
    features.note("far", (recipe.far >> 31) + 4 * (recipe.far_output >> 31));
  if (!recipe.draws.empty())
    features.note("draws against rows", std::clamp<int64_t>(recipe.outputs() - recipe.height, -1, 1));
}

void note_row(const JudgedRow& row, Features& features) {
  if (!features.wanted()) return;
  const Settings& settings = row.settings;
  const Survivors& survivors = row.survivors;
  const Floats values = row.weights.values();
  const int64_t filters = (settings.top_k ? 1 : 0) + (settings.top_p ? 2 : 0) + (settings.min_p != 0 ? 4 : 0);
  const int64_t temperature = settings.temperature == 1 ? 0 : settings.temperature == 0 ? 1 : 2;
  features.note("settings", temperature * 8 + filters);
  features.note_count("kept", survivors.most);
  features.note_count("dropped", length(values) - survivors.most);
  features.note_count(row.filters.greedy() ? "tied maxima" : "tie at the cut", survivors.split_tie);
  if (survivors.exact_edge) features.note("exact edge", filters);
  if (survivors.too_close) features.note("too close", filters);

  if (!features.worth(length(values))) return;
  const float cut = survivors.may.value;
  const float next = max_of(length(values), [&](int i) { return values[i] < cut ? values[i] : -infinity; });
  const int masked = count_where(length(values), [&](int i) { return values[i] == -infinity; });
  features.note("maximum", magnitude(row.weights.top()));
  features.note("gap at the cut", magnitude(static_cast<double>(cut) - next));
  features.note("masked", masked == 0 ? 0 : length(values) - masked <= survivors.most ? 2 : 1);
}

Traits traits_of(const Recipe& recipe, const Contract& contract) {
  const UsedSettings uses = uses_of(recipe);
  const bool int64 = contains(
      std::array{recipe.top_k_dtype, recipe.indices_dtype, recipe.tokens_dtype, recipe.request_ids.dtype},
      DType::int64);
  Traits traits = traits_where(
      {{name_of(recipe.dtype), recipe.dtype != plainest_dtype(contract.dtypes)},
       {"int64", int64},
       {"strided", recipe.input_placement != Placement{} || recipe.output_placement != Placement{}},
       {"far", recipe.far > 0 || recipe.far_output > 0 || recipe.far_dense > 0},
       {"empty", recipe.height == 0},
       {"padded", recipe.real_row_count() < recipe.outputs()},
       {"indices", !recipe.draws.empty()},
       {"request_ids", !recipe.request_ids.is_identity()},
       {"temperature", uses.temperature},
       {"top_k", uses.top_k},
       {"top_p", uses.top_p},
       {"min_p", uses.min_p}});
  // In a batch that could not be cut down to one row, the values are seldom what matters.
  if (recipe.real_row_count() == 1) add_row_traits(recipe, rules_of(contract, recipe), 0, traits);
  return traits;
}

}  // namespace warpsift::sampler
