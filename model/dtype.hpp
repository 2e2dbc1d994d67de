#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "model/names.hpp"

namespace warpsift {

BOOST_DEFINE_ENUM_CLASS(DType, float32, float16, bfloat16, int32, int64, uint8, float64, float8_e4m3fn,
                        float8_e5m2);

/// Bytes per element.
constexpr int64_t size_of(DType dtype) {
  constexpr std::array<int64_t, 9> sizes{4, 2, 2, 4, 8, 1, 8, 1, 1};
  return sizes[static_cast<std::size_t>(dtype)];
}

constexpr bool is_integer(DType dtype) {
  return dtype == DType::int32 || dtype == DType::int64 || dtype == DType::uint8;
}

/// The nearest float16, ties to even.
inline uint16_t float16_bits(float value) { return std::bit_cast<uint16_t>(static_cast<_Float16>(value)); }
inline float float16_value(uint16_t bits) { return static_cast<float>(std::bit_cast<_Float16>(bits)); }

/// The nearest bfloat16, ties to even. A NaN stays one.
constexpr uint16_t bfloat16_bits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<uint16_t>((nan ? bits | 0x00400000U : bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}
constexpr float bfloat16_value(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

/// `value` as a float32, float16 or bfloat16 tensor would hold it.
inline float rounded_to(DType dtype, float value) {
  if (dtype == DType::float16) return float16_value(float16_bits(value));
  if (dtype == DType::bfloat16) return bfloat16_value(bfloat16_bits(value));
  return value;
}

/// The largest relative error of rounding a normal number to a floating-point dtype.
constexpr double unit_roundoff(DType dtype) {
  if (dtype == DType::float16) return 0x1p-11;
  if (dtype == DType::bfloat16) return 0x1p-8;
  return dtype == DType::float32 ? 0x1p-24 : 0x1p-53;
}

}  // namespace warpsift
