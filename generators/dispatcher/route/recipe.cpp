#include "generators/dispatcher/route/recipe.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "generators/noise.hpp"

namespace warpsift::dispatcher {
namespace {

/// Every dtype holds a logit of this size.
constexpr float largest = 32768;
/// How far the leaders of a row stand above its other numbers.
constexpr float lead = 12;
constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr auto not_a_number = std::bit_cast<float>(0x7FC00000U);

/// The result is a multiple of 2^-24, so that its product with a float is exact.
double pattern_value(ScorePattern pattern, uint64_t key, uint32_t expert, uint32_t experts) {
  const uint32_t noise = noise32(key, expert);
  const double bell = ((noise >> 8) + (noise32(~key, expert) >> 8)) * 0x1p-24 - 1;
  switch (pattern) {
    case ScorePattern::flat:
      break;
    case ScorePattern::bell:
      return bell;
    case ScorePattern::levels:
      return 1 - static_cast<double>(noise % (2 + key % 8)) / 4;
    case ScorePattern::close:
      return 1 - static_cast<double>((noise % 16) << (key % 20)) * 0x1p-24;
    case ScorePattern::peaked:
      return std::floor(bell * 0x1p21) * 0x1p-24 + (noise % 16 == 0 ? 0.875 : 0);
    case ScorePattern::slope: {
      const uint64_t height = (uint64_t{expert} << 24) / experts;
      return static_cast<double>(height) * (key % 2 == 0 ? 0x1p-24 : -0x1p-24);
    }
  }
  return 0;
}

void lower_all_but(int64_t leaders, uint64_t key, std::span<float> row) {
  for (uint32_t e = 0; e < row.size(); ++e) {
    if (std::cmp_greater_equal(noise32(key, e) % row.size(), leaders))
      row[e] = std::max(row[e] - lead, -largest);
  }
}

void add_specials(Specials specials, uint64_t key, std::span<float> row) {
  constexpr std::array whole_rows{not_a_number, not_a_number, infinity, -infinity};
  if (specials == Specials::rows && key % 8 < 4) std::ranges::fill(row, whole_rows[key % 8]);
  for (uint32_t e = 0; e < row.size(); ++e) {
    const uint32_t noise = noise32(key, e);
    if (specials == Specials::masks && noise % 4 <= key % 4 && e != (key >> 8) % row.size())
      row[e] = -infinity;
    if (specials == Specials::scattered && (noise >> 2) % row.size() == 0) {
      row[e] = noise % 4 == 0 ? infinity : not_a_number;
    }
  }
}

void check_sizes(const Field& field, const RouteRecipe& r) {
  field.check_range("tokens", r.tokens, 0, max_tokens);
  field.check_range("real_tokens", r.real_row_count(), 0, r.tokens);
  field.check_range("experts", r.experts, 1, max_router_experts);
  field.check_range("groups", r.groups, 1, max_groups);
  field.check(r.groups == 1 || (r.experts % r.groups == 0 && r.experts >= 2 * r.groups), "groups",
              "must split the experts evenly, with two or more in each");
  field.check_range("kept_groups", r.kept_groups, 1, r.groups);
  field.check_range("top_k", r.top_k, 1, std::min(max_top_k, r.experts / r.groups * r.kept_groups));
  field.check_range("shared_experts", r.shared_experts, 0, max_shared_experts);
  field.check(r.tokens * (r.experts + r.layout.row_gap) <= max_elements, "tokens",
              "a tensor would hold more than 2^29 elements");
}

}  // namespace

void Scores::fill(int64_t row, std::span<float> out) const {
  if (!values.empty()) {
    std::ranges::copy(values[row], out.begin());
    return;
  }
  if (!picks.empty()) row = picks[row < std::ssize(picks) ? row : noise64(seed + 1, row) % picks.size()];
  const uint64_t key = noise64(seed, row);
  const auto experts = static_cast<uint32_t>(out.size());
  for (uint32_t e = 0; e < experts; ++e) {
    out[e] = static_cast<float>(shift + spread * pattern_value(pattern, key, e, experts));
  }
  if (leaders > 0) lower_all_but(leaders, noise64(seed + 2, row), out);
  if (specials != Specials::none) add_specials(specials, noise64(~seed, row), out);
}

void Scores::fields(Field& field) {
  field.optional("pattern", pattern);
  field.optional("seed", seed);
  field.optional("spread", spread, 1);
  field.optional("shift", shift);
  field.optional("specials", specials);
  field.optional("leaders", leaders);
  field.optional("picks", picks);
  field.optional("values", values);
  field.check_range("leaders", leaders, 0, max_router_experts);
  for (const int64_t pick : picks) field.check_range("picks", pick, 0, max_tokens);
  field.check(std::abs(spread) + std::abs(shift) <= largest, "spread",
              "with shift, must be at most 32768 in size");
  field.check(values.empty() || (pattern == ScorePattern::flat && seed == 0 && spread == 1 && shift == 0 &&
                                 specials == Specials::none && leaders == 0 && picks.empty()),
              "values", "cannot be given beside another key");
  for (const std::vector<float>& row : values) {
    field.check(std::ranges::all_of(row, [](float x) { return !std::isfinite(x) || std::abs(x) <= largest; }),
                "values", "those that are finite must be at most 32768 in size");
  }
}

void RouteRecipe::fields(Field& field) {
  field.required("tokens", tokens);
  field.optional("real_tokens", real_rows);
  field.required("experts", experts);
  field.required("top_k", top_k);
  field.optional("groups", groups, 1);
  field.optional("kept_groups", kept_groups, 1);
  field.optional("scoring", scoring);
  field.optional("renormalize", renormalize);
  field.optional("scale", scale, 1);
  field.optional("shared_experts", shared_experts);
  field.optional("shared_scale", shared_scale, 1);
  bind_value_dtype(field, dtype);
  bind_index_dtype(field, "index_dtype", index_dtype);
  field.optional("logits", logits);
  field.optional("bias", bias);
  field.optional("padding", padding);
  field.optional("layout", layout);
  field.optional("alone", alone);

  check_sizes(field, *this);
  field.check(scale >= 0x1p-6F && scale <= 64, "scale", "must be from 1/64 to 64");
  field.check(shared_scale >= 0x1p-6F && shared_scale <= 64, "shared_scale", "must be from 1/64 to 64");
  check_shape(field, "logits.values", logits.values, tokens, experts);
  if (!bias) return;
  check_shape(field, "bias.values", bias->values, 1, experts);
  const auto finite = [](float x) { return std::isfinite(x); };
  field.check(bias->specials == Specials::none &&
                  (bias->values.empty() || std::ranges::all_of(bias->values[0], finite)),
              "bias", "must be finite");
}

}  // namespace warpsift::dispatcher
