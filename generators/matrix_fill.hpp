// Describes the values of a matrix by formulas, so that either the host or a GPU can fill it. Both compile
// this file, and get the same bits from it. Saved cases depend on those bits, so a formula must never change.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "generators/noise.hpp"
#include "model/names.hpp"

namespace warpsift {

/// docs/ops/sampler.md gives the formula of each.
BOOST_DEFINE_ENUM_CLASS(FillPattern, constant, levels, bell, uniform, peaked, ramp, adjacent, ladder, wide);

/// One pattern over evenly spaced columns of a row, with every constant of its formula worked out. Its value
/// number i goes to the column `at + i * every`.
struct FillLayer {
  uint64_t key = 0;        ///< Seeds the noise of the values.
  uint64_t cover_key = 0;  ///< Seeds the noise that decides which columns are covered.
  uint32_t at = 0;
  uint32_t every = 1;
  uint32_t count = 0;
  /// The chance that each of its columns is covered.
  float share = 1;
  FillPattern pattern = FillPattern::constant;
  bool exponent = false;
  float centre = 0;
  float scale = 1;
  uint32_t levels = 2;
  float largest = 0;  ///< The dtype's largest finite value.

  // The rest is for the patterns that step through adjacent values of the dtype. Those values are numbered in
  // rising order, with +0 as 0.
  int32_t start = 0;  ///< The number of the value `centre`.
  int32_t fewest_steps = 0;
  int32_t most_steps = 0;
  uint32_t widening_shift = 0;  ///< Shifting a number left by this gives the bits of a float32.
  float widening_factor = 1;    ///< That float32 times this factor is the value.
};

/// The layers of every row, row after row. The first layer of a row covers all its columns, and later layers
/// overwrite earlier ones.
struct MatrixFill {
  uint32_t layers_per_row = 0;
  std::vector<FillLayer> layers;
};

namespace formulas {

/// In [0, 1).
constexpr float unit(uint32_t noise) {
  return static_cast<float>(static_cast<int32_t>(noise >> 8)) * 0x1p-24F;
}

/// In 0 to `count` - 1.
constexpr int32_t level(uint32_t noise, uint32_t count) {
  return static_cast<int32_t>((uint64_t{noise} * uint64_t{count}) >> 32);
}

/// Mean 0 and deviation 1, within ±3.5: the sum of four bytes, with a fraction that makes ties rare.
constexpr float bell(uint32_t noise) {
  const uint32_t pairs = (noise & 0x00FF00FFU) + ((noise >> 8) & 0x00FF00FFU);
  const uint32_t sum = (pairs & 0xFFFFU) + (pairs >> 16);
  const auto fixed = static_cast<int32_t>((sum << 21) + ((noise * 0x9E3779B9U) >> 11)) - (1021 << 20);
  return static_cast<float>(fixed) * (0x1p-21F / 147.8F);
}

/// About -log2 of a uniform number, from 0 to 24. Its softmax follows a power law, as a model's does.
constexpr float exponential(uint32_t noise) {
  const auto bits = std::bit_cast<int32_t>(unit(noise * 0x85EBCA6BU) + 0x1p-24F);
  return static_cast<float>(0x3F800000 - bits) * 0x1p-23F;
}

/// Either sign, a magnitude under 1, and each of the first `octaves` as likely as any other.
constexpr float wide(uint32_t noise, uint32_t octaves) {
  const auto exponent = static_cast<uint32_t>(std::max(0, 126 - level(noise * 0x9E3779B9U, octaves)));
  return std::bit_cast<float>((noise & 0x807FFFFFU) | (exponent << 23));
}

/// 2^x at the integers and a straight line between them; it falls through the subnormals to 0 at -127.
constexpr float rough_power_of_two(float x) {
  const float bounded = x > -127 ? (x < 100 ? x : 100) : -127;
  return std::bit_cast<float>(static_cast<int32_t>(bounded * 0x1p23F) + 0x3F800000);
}

}  // namespace formulas

/// Whether the layer writes its value number `i`, or leaves that column as it was.
constexpr bool covers(const FillLayer& layer, uint32_t i) {
  return formulas::unit(noise32(layer.cover_key, i)) < layer.share;
}

/// Calls `use(formula)`, where `formula(i, noise32(layer.key, i))` is the layer's value number `i` before any
/// `exponent`. The formula has no branch, so that a loop over it is vectorised.
template <class Use>
constexpr void with_formula(const FillLayer layer, Use use) {
  using namespace formulas;
  const uint32_t levels = layer.levels;
  const auto scaled = [&](auto shape) {
    use([=](uint32_t i, uint32_t noise) {
      const float value = layer.centre + layer.scale * shape(i, noise);
      const float floored = value > -layer.largest ? value : -layer.largest;
      return floored < layer.largest ? floored : layer.largest;
    });
  };
  const auto stepping = [&](auto steps) {
    const auto bits = [=](uint32_t i, uint32_t noise) {
      const int32_t place = layer.start + std::clamp(steps(i, noise), layer.fewest_steps, layer.most_steps);
      const auto sign = static_cast<uint32_t>(place >> 31);
      return std::bit_cast<float>(((static_cast<uint32_t>(place) ^ sign) << layer.widening_shift) |
                                  (sign << 31));
    };
    // Many of these values are subnormal, and a processor multiplies those slowly.
    if (layer.widening_factor == 1) return use(bits);
    use([=](uint32_t i, uint32_t noise) { return bits(i, noise) * layer.widening_factor; });
  };

  switch (layer.pattern) {
    case FillPattern::constant:
      return use([=](uint32_t, uint32_t) { return layer.centre; });
    case FillPattern::levels:
      return scaled([=](uint32_t, uint32_t noise) { return static_cast<float>(level(noise, levels)); });
    case FillPattern::bell:
      return scaled([](uint32_t, uint32_t noise) { return bell(noise); });
    case FillPattern::uniform:
      return scaled([](uint32_t, uint32_t noise) { return 2 * unit(noise) - 1; });
    case FillPattern::peaked:
      return scaled([](uint32_t, uint32_t noise) { return bell(noise) + exponential(noise); });
    case FillPattern::ramp:
      return scaled([](uint32_t i, uint32_t) { return static_cast<float>(static_cast<int32_t>(i)); });
    case FillPattern::adjacent:
      return stepping(
          [=](uint32_t, uint32_t noise) { return level(noise, levels) - static_cast<int32_t>(levels / 2); });
    case FillPattern::ladder:
      // The quotient is exact in a double, and unlike an integer's it is vectorised.
      return stepping([period = static_cast<int32_t>(levels)](uint32_t i, uint32_t) {
        const auto token = static_cast<int32_t>(i);
        return token - period * static_cast<int32_t>(static_cast<double>(token) / period);
      });
    case FillPattern::wide:
      return scaled([=](uint32_t, uint32_t noise) { return wide(noise, levels); });
  }
}

}  // namespace warpsift
