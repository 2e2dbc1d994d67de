#include "generators/sampler/common/fill.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "generators/noise.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t most_tokens = int64_t{1} << 24;

/// In [0, 1).
float unit(uint32_t noise) { return static_cast<float>(static_cast<int32_t>(noise >> 8)) * 0x1p-24F; }

/// In 0 to `count` - 1.
int32_t level(uint32_t noise, int64_t count) {
  return static_cast<int32_t>((uint64_t{noise} * static_cast<uint32_t>(count)) >> 32);
}

/// Mean 0 and deviation 1, within ±3.5: the sum of four bytes, with a fraction that makes ties rare.
float bell(uint32_t noise) {
  const uint32_t pairs = (noise & 0x00FF00FFU) + ((noise >> 8) & 0x00FF00FFU);
  const uint32_t sum = (pairs & 0xFFFFU) + (pairs >> 16);
  const auto fixed = static_cast<int32_t>((sum << 21) + ((noise * 0x9E3779B9U) >> 11)) - (1021 << 20);
  return static_cast<float>(fixed) * (0x1p-21F / 147.8F);
}

/// About -log2 of a uniform number, from 0 to 24. Its softmax follows a power law, as a model's does.
float exponential(uint32_t noise) {
  const auto bits = std::bit_cast<int32_t>(unit(noise * 0x85EBCA6BU) + 0x1p-24F);
  return static_cast<float>(0x3F800000 - bits) * 0x1p-23F;
}

/// Either sign, a magnitude under 1, and each of the first `octaves` as likely as any other.
float wide(uint32_t noise, int64_t octaves) {
  const auto exponent = static_cast<uint32_t>(std::max(0, 126 - level(noise * 0x9E3779B9U, octaves)));
  return std::bit_cast<float>((noise & 0x807FFFFFU) | (exponent << 23));
}

/// 2^x at the integers and a straight line between them; it falls through the subnormals to 0 at -127.
float rough_power_of_two(float x) {
  const float bounded = x > -127 ? (x < 100 ? x : 100) : -127;
  return std::bit_cast<float>(static_cast<int32_t>(bounded * 0x1p23F) + 0x3F800000);
}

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

/// Gives `values[i]` the fill's value number `first + i`. It is most of a large case's expansion, so it is
/// also built for AVX-512.
#if defined(__x86_64__) && !defined(__clang__)
[[gnu::flatten, gnu::target_clones("arch=x86-64-v4", "default")]]
#endif
void generate(const Fill& fill, DType dtype,
                                                                                uint64_t variation,
                                                                                uint32_t first,
                                                                                std::span<float> values) {
  const uint64_t key = noise64(fill.seed, variation);
  const auto count = static_cast<uint32_t>(values.size());
  const float centre = fill.value;
  const float scale = fill.scale;
  const int64_t levels = fill.levels;
  const float largest = largest_of(dtype);
  const auto scaled = [&](auto shape) {
    for (uint32_t i = 0; i < count; ++i) {
      const float value = centre + scale * shape(first + i, noise32(key, first + i));
      const float floored = value > -largest ? value : -largest;
      values[i] = floored < largest ? floored : largest;
    }
  };
  const auto stepping = [&](auto steps) {
    const auto start = static_cast<int32_t>(ordinal(dtype, centre));
    const auto last = static_cast<int32_t>(ordinal(dtype, largest));
    const auto within_reach = [](int64_t distance) {
      return static_cast<int32_t>(std::clamp(distance, -most_tokens, most_tokens));
    };
    const int32_t most = within_reach(int64_t{last} - start);
    const int32_t least = within_reach(int64_t{-1} - last - start);
    const auto fill_with = [&](auto value_of) {
      for (uint32_t i = 0; i < count; ++i)
        values[i] = value_of(start + std::clamp(steps(first + i), least, most));
    };
    if (dtype == DType::float16)
      return fill_with([](int32_t place) { return at_ordinal(DType::float16, place); });
    // A bfloat16 is the upper half of a float32, so this loop has no branch and is vectorised.
    const int shift = dtype == DType::float32 ? 0 : 16;
    fill_with([=](int32_t place) {
      const auto sign = static_cast<uint32_t>(place >> 31);
      return std::bit_cast<float>(((static_cast<uint32_t>(place) ^ sign) << shift) | (sign << 31));
    });
  };

  switch (fill.pattern) {
    case Pattern::constant:
      std::ranges::fill(values, centre);
      break;
    case Pattern::levels:
      scaled([=](uint32_t, uint32_t noise) { return static_cast<float>(level(noise, levels)); });
      break;
    case Pattern::bell:
      scaled([](uint32_t, uint32_t noise) { return bell(noise); });
      break;
    case Pattern::uniform:
      scaled([](uint32_t, uint32_t noise) { return 2 * unit(noise) - 1; });
      break;
    case Pattern::peaked:
      scaled([](uint32_t, uint32_t noise) { return bell(noise) + exponential(noise); });
      break;
    case Pattern::ramp:
      scaled([](uint32_t i, uint32_t) { return static_cast<float>(static_cast<int32_t>(i)); });
      break;
    case Pattern::adjacent:
      stepping([=](uint32_t i) { return level(noise32(key, i), levels) - static_cast<int32_t>(levels / 2); });
      break;
    case Pattern::ladder:
      // The quotient is exact in a double, and unlike an integer's it is vectorised.
      stepping([period = static_cast<int32_t>(levels)](uint32_t i) {
        const auto token = static_cast<int32_t>(i);
        return token - period * static_cast<int32_t>(static_cast<double>(token) / period);
      });
      break;
    case Pattern::wide:
      scaled([=](uint32_t, uint32_t noise) { return wide(noise, levels); });
      break;
  }
  if (fill.exponent)
    std::ranges::transform(values, values.begin(), [](float x) { return rough_power_of_two(x); });
}

}  // namespace

void Fill::fields(Field& field) {
  field.optional("pattern", pattern, Pattern::constant);
  field.optional("value", value, 0.0F);
  field.optional("scale", scale, 1.0F);
  field.optional("levels", levels, 2);
  field.optional("seed", seed, 0);
  field.optional("exponent", exponent, false);
  field.check(pattern == Pattern::constant || std::isfinite(value), "value",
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

void apply(const Fill& fill, DType dtype, uint64_t variation, std::span<float> row) {
  generate(fill, dtype, variation, 0, row);
}

void apply(const Patch& patch, DType dtype, uint64_t variation, std::span<float> row) {
  if (patch.every == 1 && patch.share == 1)
    return apply(patch.fill, dtype, variation, row.subspan(patch.at, patch.count));
  const uint64_t cover_key = noise64(~patch.fill.seed, variation);
  std::array<float, 512> block;
  for (int64_t first = 0; first < patch.count; first += std::ssize(block)) {
    const auto count = static_cast<uint32_t>(std::min(patch.count - first, std::ssize(block)));
    const auto number = static_cast<uint32_t>(first);
    generate(patch.fill, dtype, variation, number, std::span(block).first(count));
    float* const start = &row[patch.at + first * patch.every];
    const auto cover = [&, share = patch.share](auto every) {
      for (uint32_t i = 0; i < count; ++i) {
        const uint32_t covered = unit(noise32(cover_key, number + i)) < share ? ~0U : 0U;
        // A branch on noise would be mispredicted.
        float& value = start[std::size_t{i} * every];
        value = std::bit_cast<float>((std::bit_cast<uint32_t>(block[i]) & covered) |
                                     (std::bit_cast<uint32_t>(value) & ~covered));
      }
    };
    if (patch.every == 1) {
      cover(std::integral_constant<int64_t, 1>());
    } else {
      cover(patch.every);
    }
  }
}

double reach(const Fill& fill, int64_t vocab) {
  const double centre = std::abs(fill.value);
  const double scale = std::abs(fill.scale);
  switch (fill.pattern) {
    case Pattern::constant:
      return centre;
    case Pattern::levels:
      return centre + scale * static_cast<double>(fill.levels);
    case Pattern::bell:
      return centre + scale * 3.5;
    case Pattern::peaked:
      return centre + scale * 27.5;
    case Pattern::ramp:
      return centre + scale * static_cast<double>(vocab);
    case Pattern::adjacent:
    case Pattern::ladder:
      return 2 * centre + 1;  // For runs that stay within an octave, as those that are drawn do.
    default:
      return centre + scale;
  }
}

float stepped(DType dtype, float value, int64_t steps) {
  return at_ordinal(dtype, ordinal(dtype, value) + steps);
}

}  // namespace warpsift::sampler
