#include "generators/sampler/common/fill.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "generators/noise.hpp"
#include "model/loops.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t most_tokens = int64_t{1} << 24;

/// Numbers the values of a dtype in their order, +0 being 0.
int64_t ordinal(DType dtype, float value) {
  const float size = std::abs(value);
  const int64_t bits = dtype == DType::float32   ? std::bit_cast<uint32_t>(size)
                       : dtype == DType::float16 ? float16_bits(size)
                                                 : bfloat16_bits(size);
  return std::signbit(value) ? -1 - bits : bits;
}

float at_ordinal(DType dtype, int64_t place) {
  const auto bits =
      static_cast<uint32_t>(std::min(place < 0 ? -1 - place : place, ordinal(dtype, largest_of(dtype))));
  const float size = dtype == DType::float32   ? std::bit_cast<float>(bits)
                     : dtype == DType::float16 ? float16_value(static_cast<uint16_t>(bits))
                                               : bfloat16_value(static_cast<uint16_t>(bits));
  return place < 0 ? -size : size;
}

/// Values are made in blocks that stay in the first-level cache, so that each step is a short loop.
constexpr uint32_t block_size = 512;

/// Gives `values[i]` the layer's value number `first + i`, for at most a block of them.
WARPSIFT_WIDE_LOOPS void generate(const FillLayer& layer, uint32_t first, std::span<float> values) {
  const auto count = static_cast<uint32_t>(values.size());
  alignas(64) std::array<uint32_t, block_size> noise;
  if (layer.pattern == FillPattern::constant) {
    std::ranges::fill(values, layer.centre);
  } else {
    for (uint32_t i = 0; i < count; ++i) noise[i] = noise32(layer.key, first + i);
    with_formula(layer, [&](auto formula) {
      for (uint32_t i = 0; i < count; ++i) values[i] = formula(first + i, noise[i]);
    });
  }
  if (layer.exponent)
    std::ranges::transform(values, values.begin(), [](float x) { return formulas::rough_power_of_two(x); });
}

/// Puts a block of values, from number `first` on, over the tokens that the layer covers.
WARPSIFT_WIDE_LOOPS void cover(const FillLayer layer, uint32_t first, std::span<const float> block,
                               std::span<float> row) {
  const auto count = static_cast<uint32_t>(block.size());
  float* const start = &row[layer.at + first * layer.every];
  const auto cover_every = [&](auto every) {
    for (uint32_t i = 0; i < count; ++i) {
      const uint32_t covered = covers(layer, first + i) ? ~0U : 0U;
      // A branch on noise would be mispredicted.
      float& value = start[std::size_t{i} * every];
      value = std::bit_cast<float>((std::bit_cast<uint32_t>(block[i]) & covered) |
                                   (std::bit_cast<uint32_t>(value) & ~covered));
    }
  };
  if (layer.every == 1) return cover_every(std::integral_constant<std::size_t, 1>());
  cover_every(layer.every);
}

}  // namespace

void Fill::fields(Field& field) {
  field.optional("pattern", pattern, FillPattern::constant);
  field.optional("value", value, 0.0F);
  field.optional("scale", scale, 1.0F);
  field.optional("levels", levels, 2);
  field.optional("seed", seed, 0);
  field.optional("exponent", exponent, false);
  field.check(pattern == FillPattern::constant || std::isfinite(value), "value",
              "must be finite under a pattern");
  field.check(std::isfinite(scale), "scale", "must be finite");
  field.check_range("levels", levels, 1, most_tokens);
}

void Patch::fields(Field& field) {
  field.required("at", at);
  field.optional("count", count, 1);
  field.optional("every", every, 1);
  field.optional("share", share, 1.0F);
  fill.fields(field);
  field.check_range("at", at, 0, most_tokens - 1);
  field.check_range("count", count, 1, most_tokens);
  field.check_range("every", every, 1, most_tokens);
  field.check(share >= 0 && share <= 1, "share", "must be from 0 to 1");
}

FillLayer layer_of(const Patch& patch, DType dtype, uint64_t variation) {
  const Fill& fill = patch.fill;
  FillLayer layer{.key = noise64(fill.seed, variation),
                  .cover_key = noise64(~fill.seed, variation),
                  .at = static_cast<uint32_t>(patch.at),
                  .every = static_cast<uint32_t>(patch.every),
                  .count = static_cast<uint32_t>(patch.count),
                  .share = patch.share,
                  .pattern = fill.pattern,
                  .exponent = fill.exponent,
                  .centre = fill.value,
                  .scale = fill.scale,
                  .levels = static_cast<uint32_t>(fill.levels),
                  .largest = largest_of(dtype)};
  if (fill.pattern != FillPattern::adjacent && fill.pattern != FillPattern::ladder) return layer;

  const int64_t last = ordinal(dtype, layer.largest);
  const auto within_reach = [](int64_t distance) {
    return static_cast<int32_t>(std::clamp(distance, -most_tokens, most_tokens));
  };
  layer.start = static_cast<int32_t>(ordinal(dtype, fill.value));
  layer.fewest_steps = within_reach(-1 - last - layer.start);
  layer.most_steps = within_reach(last - layer.start);
  // A bfloat16 is the upper half of a float32. A float16 has 13 bits less of fraction, and 112 less of bias.
  layer.widening_shift = dtype == DType::float32 ? 0 : dtype == DType::float16 ? 13 : 16;
  layer.widening_factor = dtype == DType::float16 ? 0x1p112F : 1;
  return layer;
}

void apply(const Fill& fill, DType dtype, uint64_t variation, std::span<float> row) {
  apply(Patch{0, fill, std::ssize(row)}, dtype, variation, row);
}

void apply(const Patch& patch, DType dtype, uint64_t variation, std::span<float> row) {
  const FillLayer layer = layer_of(patch, dtype, variation);
  alignas(64) std::array<float, block_size> block;
  for (uint32_t first = 0; first < layer.count; first += block_size) {
    const uint32_t count = std::min(layer.count - first, block_size);
    if (layer.every == 1 && layer.share == 1) {
      generate(layer, first, row.subspan(layer.at + first, count));
    } else {
      generate(layer, first, std::span(block).first(count));
      cover(layer, first, std::span(block).first(count), row);
    }
  }
}

double magnitude_bound(const Fill& fill, int64_t vocab) {
  const double centre = std::abs(fill.value);
  const double scale = std::abs(fill.scale);
  switch (fill.pattern) {
    case FillPattern::constant:
      return centre;
    case FillPattern::levels:
      return centre + scale * static_cast<double>(fill.levels);
    case FillPattern::bell:
      return centre + scale * 3.5;
    case FillPattern::peaked:
      return centre + scale * 27.5;
    case FillPattern::ramp:
      return centre + scale * static_cast<double>(vocab);
    case FillPattern::adjacent:
    case FillPattern::ladder:
      return 2 * centre + 1;  // For runs that stay within an octave, as those that are drawn do.
    default:
      return centre + scale;
  }
}

float stepped(DType dtype, float value, int64_t steps) {
  return at_ordinal(dtype, ordinal(dtype, value) + steps);
}

}  // namespace warpsift::sampler
