#include "generators/sampler/common/recipe.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "generators/far.hpp"
#include "generators/sampler/common/dense_far.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t most_patches = 1024;
constexpr int64_t most_int64 = std::numeric_limits<int64_t>::max();

void bind_sample_fields(Field& field, Recipe& recipe) {
  field.optional("draws", recipe.draws);
  bind_index_dtype(field, "indices_dtype", recipe.indices_dtype);
  bind_index_dtype(field, "tokens_dtype", recipe.tokens_dtype);
  field.optional("seed", recipe.seed, 0);
  field.optional("offset", recipe.offset, 0);
  field.optional("log_probs", recipe.log_probs, true);
  field.optional("trials", recipe.trials, 0);
  field.check_range("trials", recipe.trials, 0, most_trials);
  field.check(std::ssize(recipe.draws) <= most_rows, "draws", "must be at most 1048576");
  for (const Draw& draw : recipe.draws) field.check_range("draws[].row", draw.row, 0, recipe.height - 1);
  field.check(recipe.seed <= most_int64, "seed", "must be under 2^63");
  field.check_range("offset", recipe.offset, 0, int64_t{1} << 52);
  field.check(recipe.offset % 4 == 0, "offset", "must be a multiple of 4");
}

void check_fits(const Field& field, const Row& row, int64_t vocab) {
  field.check(row.values.empty() || std::ssize(row.values) == vocab, "rows[].values",
              "must hold vocab values");
  field.check(!row.packed || std::ssize(row.packed->values()) == vocab, "rows[].packed",
              "must hold vocab values");
  for (const Patch& patch : row.patches) {
    field.check(patch.last() < vocab, "rows[].patches", "must end inside the vocabulary");
  }
}

void scale_to(float total, std::span<float> weights) {
  // The order of these additions is part of the format.
  constexpr std::size_t lanes = 8;
  std::array<double, lanes> sums{};
  for (std::size_t i = 0; i < weights.size(); ++i)
    sums[i % lanes] += std::isfinite(weights[i]) ? weights[i] : 0;
  double sum = 0;
  for (const double lane : sums) sum += lane;
  if (sum <= 0) return;
  const double factor = total / sum;
  for (float& weight : weights) weight = static_cast<float>(weight * factor);
}

void expand_entry(const Row& entry, DType dtype, int64_t variation, std::span<float> values) {
  const std::vector<float>& exact = entry.packed ? entry.packed->values() : entry.values;
  if (exact.empty()) {
    apply(entry.fill, dtype, variation, values);
  } else {
    std::ranges::rotate_copy(exact, exact.begin() + variation % std::ssize(exact), values.begin());
  }
  for (const Patch& patch : entry.patches) apply(patch, dtype, variation, values);
  if (entry.total) scale_to(*entry.total, values);
}

}  // namespace

void Settings::fields(Field& field) {
  field.optional("temperature", temperature, 1.0F);
  field.optional("top_k", top_k);
  field.optional("top_p", top_p);
  field.optional("min_p", min_p, 0.0F);
  field.optional("uniform", uniform);
  field.optional("request_seed", request_seed);
  field.check(request_seed.value_or(0) >= 0, "request_seed", "must not be negative");
  field.check(!uniform || (*uniform >= 0 && *uniform < 1), "uniform", "must be at least 0 and under 1");
  field.check(temperature == 0 || (temperature >= 0.001F && temperature <= 100), "temperature",
              "must be 0, or from 0.001 to 100");
  if (top_k) field.check_range("top_k", *top_k, 1, std::numeric_limits<int32_t>::max());
  field.check(!top_p || (*top_p >= 0 && *top_p <= 1), "top_p", "must be from 0 to 1");
  field.check(min_p >= 0 && min_p <= 1, "min_p", "must be from 0 to 1");
}

void Row::fields(Field& field) {
  field.optional("values", values);
  field.optional("packed", packed);
  fill.fields(field);
  field.optional("patches", patches);
  field.optional("total", total);
  field.optional("variation", variation, 0);
  settings.fields(field);
  const int sources = (values.empty() ? 0 : 1) + (packed ? 1 : 0) + (fill == Fill{} ? 0 : 1);
  field.check(sources <= 1, "values", "a row has only one of values, packed and a pattern");
  field.check(std::ssize(patches) <= most_patches, "patches", "must be at most 1024");
  field.check(!total || (*total >= 0.25F && *total <= 4), "total", "must be from 0.25 to 4");
  field.check_range("variation", variation, 0, int64_t{1} << 52);
}

void Draw::fields(Field& field) {
  field.required("row", row);
  field.optional("settings", settings);
}

void Recipe::fields(Field& field) {
  field.optional("input", input, Input::logits);
  bind_value_dtype(field, dtype);
  field.required("vocab", vocab);
  field.required("rows", rows);
  field.optional("height", height, std::ssize(rows));
  field.optional("real_rows", real_rows);
  field.optional("garbage", garbage, 0);
  field.optional("input_placement", input_placement);
  field.optional("output_placement", output_placement);
  bind_far(field, "far", far);
  bind_far(field, "far_output", far_output);
  bind_index_dtype(field, "top_k_dtype", top_k_dtype);
  field.optional("request_ids", request_ids);
  field.optional("alone", alone, false);

  field.check_range("vocab", vocab, 1, most_vocab);
  field.check_range("height", height, std::ssize(rows), rows.empty() ? 0 : most_rows);
  bind_far_dense(field, far_dense, vocab + input_placement.row_gap);
  if (verb == Verb::sample) bind_sample_fields(field, *this);
  if (real_rows) field.check_range("real_rows", *real_rows, 0, outputs());
  field.check(far_dense == 0 || (far == 0 && far_output == 0 && draws.empty() && !real_rows), "far_dense",
              "goes with none of far, far_output, draws and real_rows");
  const int64_t largest =
      std::max(height * (vocab + input_placement.row_gap), outputs() * (vocab + output_placement.row_gap));
  field.check(largest <= most_elements, "vocab", "times the rows must be at most 2^28, gaps included");
  for (const Row& row : rows) {
    check_fits(field, row, vocab);
    field.check(!row.total || input == Input::probs, "rows[].total", "is only for probs");
  }
  field.check(input == Input::logits || !uses_of(*this).temperature, "rows[].temperature",
              "is only for logits");
}

const Settings& Recipe::settings_of(int64_t output) const {
  const int64_t first = request_ids.first_row_of(output);
  if (!draws.empty() && draws[first].settings) return *draws[first].settings;
  return entry_of(source_of(first)).settings;
}

Settings& Recipe::settings_of(int64_t output) {
  return const_cast<Settings&>(std::as_const(*this).settings_of(output));
}

int64_t Recipe::unused_rows() const { return rows_to_reach(far_dense, vocab + input_placement.row_gap); }

Row Recipe::row_at(int64_t row) const {
  Row entry = entry_of(row);
  entry.variation += row / std::ssize(rows);
  return entry;
}

Layout far_input(const Recipe& recipe) {
  const Layout near = recipe.input_placement.matrix(recipe.dtype, recipe.height, recipe.vocab);
  return recipe.draws.empty() ? with_rows_apart(near, recipe.far) : with_rows_before(near, recipe.far);
}

UsedSettings uses_of(const Recipe& recipe) {
  UsedSettings uses;
  Recipe::each_settings(recipe, [&](const Settings& settings) {
    uses.temperature |= settings.temperature != 1;
    uses.top_k |= settings.top_k.has_value();
    uses.top_p |= settings.top_p.has_value();
    uses.min_p |= settings.min_p != 0;
  });
  return uses;
}

void expand_row(const Recipe& recipe, int64_t row, std::span<float> values) {
  const Row& entry = recipe.entry_of(row);
  expand_entry(entry, recipe.dtype, entry.variation + row / std::ssize(recipe.rows), values);
}

std::vector<float> values_of(const Recipe& recipe, const Row& entry) {
  std::vector<float> values(recipe.vocab);
  expand_entry(entry, recipe.dtype, entry.variation, values);
  if (recipe.dtype != DType::float32) {
    for (float& value : values) value = rounded_to(recipe.dtype, value);
  }
  return values;
}

Row exact_row(DType dtype, std::vector<float> values) {
  if (std::ssize(values) <= most_listed_values) return {.values = std::move(values)};
  return {.packed = Packed(dtype, std::move(values))};
}

}  // namespace warpsift::sampler
