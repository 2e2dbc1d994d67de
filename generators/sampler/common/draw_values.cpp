#include "generators/sampler/common/draw_values.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "model/loops.hpp"

namespace warpsift::sampler {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

float largest_logit(const Recipe& recipe, const InputRules& rules) {
  return std::min(largest_of(recipe.dtype),
                  rules.logit_range == LogitRange::moderate ? moderate_logit : infinity);
}

Fill draw_shape(Choices& choices, const Recipe& recipe, float largest) {
  Fill fill;
  fill.pattern = std::array{FillPattern::levels,  FillPattern::bell,     FillPattern::peaked,
                            FillPattern::uniform, FillPattern::adjacent, FillPattern::constant,
                            FillPattern::ramp,    FillPattern::ladder,   FillPattern::wide}[choices.weighted(
      {5, 5, 4, 2, 3, 1, 1, 1, 2})];
  fill.value = choices.pick({0.0F, 0.0F, 0.0F, 1.0F, -1.0F, 10.0F, -20.0F, 100.0F, -1000.0F});
  if (fill.pattern == FillPattern::constant) return fill;
  if (fill.pattern != FillPattern::ramp && fill.pattern != FillPattern::ladder) fill.seed = choices.seed();

  if (fill.pattern == FillPattern::adjacent || fill.pattern == FillPattern::ladder) {
    fill.levels = choices.spread(2, recipe.dtype == DType::float32 ? 2 * recipe.vocab : 64);
    fill.levels = std::min<int64_t>(fill.levels, 1 << 22);
  } else if (fill.pattern == FillPattern::wide) {
    fill.value = 0;
    fill.scale = std::min(largest, choices.pick({1.0F, 100.0F, 1e4F, 1e10F, 1e-30F, largest}));
    fill.levels = choices.pick({8, 32, 128});
  } else {
    fill.scale = choices.pick({1.0F, 1.0F, 2.0F, 3.0F, 0.5F, 0.1F, 10.0F, 0.001F, 100.0F});
    if (fill.pattern == FillPattern::levels) fill.levels = choices.spread(2, 2 + recipe.vocab / 2);
    if (fill.pattern == FillPattern::levels && fill.levels > 32)
      fill.scale /= static_cast<float>(fill.levels) / 32;
    if (fill.pattern == FillPattern::ramp)
      fill.scale *= choices.pick({8.0F, -8.0F}) / static_cast<float>(recipe.vocab);
  }
  return fill;
}

Fill draw_fill(Choices& choices, const Recipe& recipe, const InputRules& rules) {
  Fill fill = draw_shape(choices, recipe, recipe.input == Input::probs ? 127 : largest_logit(recipe, rules));
  if (recipe.input == Input::logits) return fill;
  const bool linear = fill.pattern == FillPattern::constant || fill.pattern == FillPattern::adjacent ||
                      fill.pattern == FillPattern::ladder;
  fill.exponent = !linear;
  fill.value = linear ? 1 : 0;
  return fill;
}

/// Draws a value that serving engines write over a token to rule it out.
float draw_mask(Choices& choices, const Recipe& recipe, const InputRules& rules) {
  if (recipe.input == Input::probs) return choices.pick({0.0F, 0.0F, 0.0F, 1e-40F, 1e-30F});
  const float largest = largest_logit(recipe, rules);
  const float mask = choices.pick({-infinity, -infinity, -infinity, -1e4F, -1e9F, -1e30F, -largest});
  return mask == -infinity && rules.non_finite != NonFinite::never ? mask : std::max(mask, -largest);
}

/// Draws at most `most` evenly spaced tokens.
Patch draw_stretch(Choices& choices, int64_t vocab, int64_t most) {
  Patch patch{draw_token(choices, vocab)};
  patch.every = choices.one_in(2) ? choices.pick({2, 4, 32, 256, 1024, 4096, 33}) : 1;
  patch.count = choices.spread(1, std::min(most, (vocab - 1 - patch.at) / patch.every + 1));
  if (patch.count == 1) patch.every = 1;
  return patch;
}

/// Draws one tile of a row that is cut into two or more. It is often the first or the last, which may be
/// partial.
Patch draw_tile(Choices& choices, int64_t vocab) {
  const int64_t size = int64_t{32} << choices.between(0, 8);
  if (2 * size >= vocab) return {.count = (vocab + 1) / 2};
  const int64_t last = (vocab - 1) / size;
  const int kind = choices.weighted({2, 1, 1});
  const int64_t at = size * (kind == 0 ? 0 : kind == 1 ? last : choices.between(0, last));
  return {.at = at, .count = std::min(size, vocab - at)};
}

Patch draw_patch(Choices& choices, const Recipe& recipe, const InputRules& rules) {
  const int64_t vocab = recipe.vocab;
  Patch patch{.count = vocab};
  switch (choices.weighted({3, 3, 2, 2, 2, 1})) {
    case 0:  // One banned token.
      patch = {draw_token(choices, vocab)};
      patch.fill.value = draw_mask(choices, recipe, rules);
      break;
    case 1:  // A grammar's mask.
      patch.fill.value = draw_mask(choices, recipe, rules);
      patch.fill.seed = choices.seed();
      patch.share = choices.pick({0.5F, 0.1F, 0.9F, 0.99F, 0.9999F, 1.0F});
      break;
    case 2:  // A padded vocabulary.
      patch.at = draw_token(choices, vocab);
      patch.count = vocab - patch.at;
      patch.fill.value = draw_mask(choices, recipe, rules);
      break;
    case 3:  // One tile unlike the rest, which misleads a kernel that takes a part of a row for the whole.
      patch = draw_tile(choices, vocab);
      patch.fill = draw_fill(choices, recipe, rules);
      break;
    case 4:  // A few tokens that stand out, or a second population.
      patch = draw_stretch(choices, vocab, vocab);
      patch.fill = draw_fill(choices, recipe, rules);
      break;
    default:  // One token with nearly all of the mass.
      patch = {draw_token(choices, vocab)};
      patch.fill.value = std::min(largest_logit(recipe, rules), choices.pick({30.0F, 200.0F, 1e4F, 1e30F}));
  }
  return patch;
}

float draw_total(Choices& choices, const InputRules& rules) {
  return rules.probs_sum == ProbsSum::any ? choices.pick({1.0F, 1.0F, 0.9999F, 0.99F, 0.5F, 1.01F, 3.0F}) : 1;
}

/// Splits 1 into `count` powers of two by halving random pieces, and returns them largest first.
std::vector<float> draw_dyadic_pieces(Choices& choices, int64_t count) {
  std::vector<float> pieces{1};
  while (std::ssize(pieces) < count) {
    float& piece = pieces[choices.below(pieces.size())];
    const float half = piece /= 2;
    pieces.push_back(half);
  }
  std::ranges::sort(pieces, std::greater());
  return pieces;
}

Row draw_exact_probs(Choices& choices, int64_t vocab, const UsedSettings& uses) {
  const std::vector<float> pieces =
      draw_dyadic_pieces(choices, choices.between(1, std::min<int64_t>(vocab, 8)));
  const int64_t every = choices.spread(1, vocab / std::ssize(pieces));
  const int64_t start = choices.between(0, vocab - 1);
  const int64_t last_kept = choices.between(0, std::ssize(pieces) - 1);
  Row row;
  float mass = 0;
  for (int64_t i = 0; i < std::ssize(pieces); ++i) {
    row.patches.push_back(Patch::literal((start + i * every) % vocab, pieces[i]));
    if (i <= last_kept) mass += pieces[i];
  }
  if (uses.top_p) {
    row.settings.top_p = mass;
  } else if (uses.min_p) {
    row.settings.min_p = pieces[last_kept] / pieces[0];
  }
  return row;
}

/// The `rank`th largest of `values`, which it reorders.
WARPSIFT_WIDE_LOOPS float value_at_rank(std::span<float> values, int64_t rank) {
  // In a long row, the `rank`th largest of the maxima of interleaved groups rules out nearly every value.
  const auto groups = static_cast<std::size_t>(std::max<int64_t>(3 * rank / 2, 32));
  if (values.size() >= 4 * groups) {
    std::vector<float> maxima(groups, -infinity);
    for (std::size_t first = 0; first + groups <= values.size(); first += groups) {
      for (std::size_t i = 0; i < groups; ++i) maxima[i] = std::max(maxima[i], values[first + i]);
    }
    std::nth_element(maxima.begin(), maxima.begin() + (rank - 1), maxima.end(), std::greater());
    const float floor = maxima[rank - 1];
    const int above = pack_where(
        static_cast<int>(values.size()), [=](int i) { return values[i] > floor; },
        [=](int i, int j) { values[j] = values[i]; });
    if (above < rank) return floor;
    values = values.first(above);
  }
  std::nth_element(values.begin(), values.begin() + (rank - 1), values.end(), std::greater());
  return values[rank - 1];
}

}  // namespace

int64_t draw_token(Choices& choices, int64_t vocab) {
  switch (choices.weighted({4, 1, 2, 2})) {
    case 0:
      return choices.between(0, vocab - 1);
    case 1:
      return 0;
    case 2:
      return vocab - choices.spread(1, std::min<int64_t>(vocab, 8));
    default: {
      const auto tile = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(choices.spread(1, vocab))));
      const int64_t edge = tile * choices.between(1, vocab / tile);
      return std::min(edge - choices.between(0, 1), vocab - 1);
    }
  }
}

Row draw_row(Choices& choices, const Recipe& recipe, const InputRules& rules) {
  Row row{.fill = draw_fill(choices, recipe, rules)};
  for (int patches = choices.weighted({4, 3, 2, 1}); patches > 0; --patches) {
    row.patches.push_back(draw_patch(choices, recipe, rules));
  }
  // One token that no mask covers keeps a distribution in every variation of the row.
  const bool probs = recipe.input == Input::probs;
  if (!row.patches.empty() || (probs && row.fill.exponent && magnitude_bound(row.fill, recipe.vocab) > 100)) {
    row.patches.push_back(Patch::literal(draw_token(choices, recipe.vocab), probs ? 1 : row.fill.value));
  }
  if (probs) row.total = draw_total(choices, rules);
  return row;
}

Row draw_exact_row(Choices& choices, const Recipe& recipe, const InputRules& rules,
                   const UsedSettings& uses) {
  const int64_t vocab = recipe.vocab;
  if (recipe.input == Input::probs) return draw_exact_probs(choices, vocab, uses);

  const auto tied = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(choices.spread(1, vocab))));
  Patch maxima{.count = tied, .every = choices.spread(1, vocab / tied)};
  maxima.at = choices.between(0, vocab - 1 - maxima.last());
  maxima.fill.value = choices.pick({0.0F, 1.0F, -3.0F, 20.0F});
  Row row{.patches = {maxima}};
  if (uses.top_k && rules.top_k_with_top_p && choices.one_in(3)) {
    row.fill.value = maxima.fill.value - 1;
    row.settings.top_k = tied;
  } else {
    row.fill.value = draw_mask(choices, recipe, rules);
  }
  if (uses.top_p)
    row.settings.top_p = static_cast<float>(choices.between(1, tied)) / static_cast<float>(tied);
  return row;
}

void plant_tie(Choices& choices, const Recipe& recipe, int64_t rank, Row& row) {
  Row weights = row;
  weights.total.reset();
  // Weights are rounded only after they are scaled.
  const Recipe unrounded{.dtype = DType::float32, .vocab = recipe.vocab};
  std::vector<float> values = values_of(row.total ? unrounded : recipe, weights);
  if (first_where(static_cast<int>(recipe.vocab), [&](int i) { return !(values[i] < infinity); })) return;
  const float value = value_at_rank(values, std::min(rank, recipe.vocab));
  // Copies of a mask could cover the last token with any mass.
  if (recipe.input == Input::probs
          ? value < 1e-30F
          : !(std::abs(value) < std::min(maximum_bound(row, recipe.vocab) + 1, 0.9 * moderate_logit))) {
    return;
  }

  for (int64_t copies = choices.between(1, 2); copies > 0; --copies) {
    Patch patch = draw_stretch(choices, recipe.vocab, choices.one_in(3) ? recipe.vocab : 1);
    patch.fill.value = stepped(recipe.dtype, value, choices.pick({0, 0, 0, 0, 1, -1}));
    if (recipe.input == Input::probs && patch.fill.value <= 0) continue;
    if (value == 0 && choices.one_in(2)) patch.fill.value = -value;
    row.patches.push_back(patch);
  }
}

void break_row(Choices& choices, const Recipe& recipe, Row& row) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  const bool probs = recipe.input == Input::probs;
  const bool whole = choices.one_in(2);
  Patch patch = whole ? Patch{.count = recipe.vocab} : Patch{draw_token(choices, recipe.vocab)};
  patch.fill.value = choices.pick({nan, whole ? (probs ? 0 : -infinity) : (probs ? nan : infinity)});
  row.patches.push_back(patch);
}

double maximum_bound(const Row& row, int64_t vocab) {
  // Masks do not count: a later patch always leaves a larger value.
  const auto bound = [&](const Fill& fill) {
    const bool mask = fill.pattern == FillPattern::constant && !(fill.value > -1e4F && fill.value < infinity);
    return mask ? 0 : magnitude_bound(fill, vocab);
  };
  double largest = bound(row.fill);
  for (const Patch& patch : row.patches) largest = std::max(largest, bound(patch.fill));
  return largest;
}

}  // namespace warpsift::sampler
