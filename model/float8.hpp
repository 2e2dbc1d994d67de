// The two 8-bit floating-point dtypes of the Open Compute Project.
#pragma once

#include <cstdint>

#include "model/dtype.hpp"

namespace warpsift {

constexpr bool is_float8(DType dtype) { return dtype == DType::float8_e4m3fn || dtype == DType::float8_e5m2; }

/// Converts between float and one of the float8 formats.
struct Float8 {
  int mantissa_bits;
  float least_normal;
  /// The bits of the largest finite value. Larger codes are NaN, or in e5m2 an infinity.
  uint8_t largest_bits;
  bool has_infinity;

  static constexpr Float8 of(DType dtype) {
    return dtype == DType::float8_e4m3fn ? Float8{3, 0x1p-6F, 0x7E, false} : Float8{2, 0x1p-14F, 0x7B, true};
  }

  float value(uint8_t bits) const;
  float largest() const { return value(largest_bits); }
  /// The nearest finite number, ties to even. A NaN stays one.
  uint8_t bits(float number) const;
  float rounded(float number) const { return value(bits(number)); }
};

}  // namespace warpsift
