// What floating-point instructions share. A format narrower than float is widened, and rounded back.
#pragma once

#include <bit>
#include <cmath>

#include "emulator/decoder/decoding.hpp"

namespace warpsift::emulator {

/// In the order of the modifiers .rn, .rz, .rm, .rp and .rna.
enum class Rounding : uint8_t { nearest_even, toward_zero, down, up, nearest_away };

/// Takes .rn, .rz, .rm, .rp or .rna; nearest-even if there is none.
Rounding take_rounding(Decoding& decoding);

/// Makes an op run under this rounding mode.
void set_rounding(Op& op, Rounding rounding);

/// Turns a subnormal into a zero of its sign, if `ftz` is set.
template <bool ftz = true, class T>
T flush(T value) {
  if constexpr (!ftz) return value;
  // Bit masks take fewer vector instructions than a comparison and a choice.
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const auto bits = std::bit_cast<Bits>(value);
  const Bits tiny = 0 - Bits{(bits & std::bit_cast<Bits>(std::numeric_limits<T>::infinity())) == 0};
  return std::bit_cast<T>(bits & ~(tiny >> 1));
}

/// A GPU's float32 operations always return the same NaN, whichever NaN went in.
inline float canonical(float value) { return value != value ? std::bit_cast<float>(0x7fffffff) : value; }
inline double canonical(double value) { return value; }

/// The value of a half or a bfloat16.
inline float half_value(uint32_t bits) {
  const uint32_t magnitude = bits & 0x7fff;
  const float subnormal = static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F;
  const uint32_t rebased = (magnitude << 13) + (magnitude >= 0x7c00 ? 224U << 23 : 112U << 23);
  return std::bit_cast<float>((bits & 0x8000) << 16 |
                              (magnitude < 0x400 ? std::bit_cast<uint32_t>(subnormal) : rebased));
}
inline float bfloat_value(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

/// The value of a float8.
inline float e4m3_value(uint32_t bits) {
  // As a half, these bits are the value divided by 2^8.
  const float value = half_value((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 256;
  return (bits & 0x7f) == 0x7f ? NAN : value;
}
inline float e5m2_value(uint32_t bits) { return half_value(bits << 8); }

/// Rounds to the bits of a half, bfloat16, tf32 or fp8. With `finite`, an overflow saturates.
uint32_t round_to(ptx::Type::Kind format, double value, Rounding rounding, bool finite);

/// Emits ops that flush the subnormals of a float row. This and the functions below return the new row.
Slot flushed(Decoding& decoding, Slot value);

/// Clamps a row to [0, 1], with zero for NaN.
Slot saturated(Decoding& decoding, Slot value, ptx::Type type);

/// Replaces a row's negative values with zero.
Slot rectified(Decoding& decoding, Slot value, ptx::Type type);

/// Converts a row of a narrower type to float. For a packed type, it converts element `index`.
Slot widened(Decoding& decoding, Slot value, ptx::Type type, uint32_t index, bool ftz = false);

/// Rounds a float or double row to one element of a narrower type.
Slot narrowed(Decoding& decoding, Slot value, ptx::Type from, ptx::Type to, Rounding rounding = {},
              bool finite = false);

/// Flushes the subnormals of a row of halves or bfloat16s.
Slot flushed_narrow(Decoding& decoding, Slot value, ptx::Type type);

}  // namespace warpsift::emulator
