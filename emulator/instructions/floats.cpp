#include "emulator/instructions/floats.hpp"

#include <algorithm>
#include <cfenv>

#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Type;

/// A binary floating-point format. e4m3 has no infinity, and uses its top exponent for numbers.
struct Format {
  int exponent_bits;
  int mantissa_bits;
  bool has_infinity = true;
};

Format format_of(Type::Kind kind) {
  if (kind == Type::half) return {5, 10};
  if (kind == Type::bfloat) return {8, 7};
  if (kind == Type::tf32) return {8, 10};
  return kind == Type::e5m2 ? Format{5, 2} : Format{4, 3, false};
}

uint32_t nearest_half(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const auto magnitude = static_cast<int32_t>(bits & 0x7fffffff);
  const int32_t normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  // Adding 0.5 leaves steps of 2^-24, which are the subnormal halves.
  const int32_t subnormal = std::bit_cast<int32_t>(std::abs(value) + 0.5F) - std::bit_cast<int32_t>(0.5F);
  const int32_t rounded = std::min(magnitude < (113 << 23) ? subnormal : normal, 0x7c00);
  return magnitude > 0x7f800000 ? 0x7fff : (bits >> 16 & 0x8000) | static_cast<uint32_t>(rounded);
}

uint32_t nearest_bfloat(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

void run_with_rounding(const Op& op, Warp& warp, Mask lanes) {
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(modes[op.mode]);
  op.inner(op, warp, lanes);
  std::fesetround(FE_TONEAREST);
}

}  // namespace

Rounding take_rounding(Decoding& decoding) {
  if (decoding.take("rz")) return Rounding::toward_zero;
  if (decoding.take("rm")) return Rounding::down;
  if (decoding.take("rp")) return Rounding::up;
  return decoding.take_any({"rn", "rna"}) == "rna" ? Rounding::nearest_away : Rounding::nearest_even;
}

void set_rounding(Op& op, Rounding rounding) {
  if (rounding == Rounding::nearest_even) return;
  if (rounding == Rounding::nearest_away) unsupported(".rna is not known for this type");
  op.inner = std::exchange(op.run, run_with_rounding);
  op.mode = static_cast<uint8_t>(rounding);
}

uint32_t round_to(Type::Kind kind, double value, Rounding rounding, bool finite) {
  const Format format = format_of(kind);
  const int padding = kind == Type::tf32 ? 13 : 0;
  const uint32_t sign_bit = 1U << (format.exponent_bits + format.mantissa_bits);
  if (std::isnan(value)) return (sign_bit - 1) << padding;
  const bool negative = std::signbit(value);
  const bool outward = rounding == (negative ? Rounding::down : Rounding::up);
  const bool nearest = rounding == Rounding::nearest_even || rounding == Rounding::nearest_away;
  const uint32_t overflow = format.has_infinity ? sign_bit - (1U << format.mantissa_bits) : sign_bit - 1;

  // Count the value in units of its last place; then a carry out of the mantissa lands in the exponent.
  const int min_exponent = 2 - (1 << (format.exponent_bits - 1));
  const int exponent =
      std::max(static_cast<int>(std::bit_cast<uint64_t>(value) >> 52 & 0x7ff) - 1023, min_exponent);
  uint32_t magnitude = overflow;
  if (exponent <= 128) {
    const double scale =
        std::bit_cast<double>(static_cast<uint64_t>(1023 + format.mantissa_bits - exponent) << 52);
    const double units = std::abs(value) * scale;
    double whole = outward ? std::ceil(units) : std::floor(units);
    if (nearest) whole = rounding == Rounding::nearest_even ? std::nearbyint(units) : std::round(units);
    magnitude =
        static_cast<uint32_t>(((exponent - min_exponent) << format.mantissa_bits) + static_cast<int>(whole));
  }
  if (magnitude >= overflow)
    magnitude = !finite && (nearest || outward || std::isinf(value)) ? overflow : overflow - 1;
  return ((negative ? sign_bit : 0) | magnitude) << padding;
}

Slot flushed(Decoding& decoding, Slot value) {
  return decoding.computed(vectorised([](float a) { return flush(a); }), ptx::f32, {value});
}

Slot flushed_narrow(Decoding& decoding, Slot value, Type type) {
  const Handler handler = vectorised(
      [](uint32_t bits, uint32_t exponent) { return (bits & exponent) == 0 ? bits & 0x8000 : bits; });
  return decoding.computed(handler, ptx::b16,
                           {value, decoding.constant(type.kind == Type::half ? 0x7c00 : 0x7f80)});
}

Slot saturated(Decoding& decoding, Slot value, Type type) {
  const auto make = []<class T>() {
    return vectorised([](T a) { return a > 0 ? (a < 1 ? a : T{1}) : T{0}; });
  };
  return decoding.computed(type == ptx::f64 ? make.operator()<double>() : make.operator()<float>(), type,
                           {value});
}

Slot rectified(Decoding& decoding, Slot value, Type type) {
  const auto make = []<class T>() { return vectorised([](T a) { return a <= 0 ? T{0} : a; }); };
  return decoding.computed(type == ptx::f64 ? make.operator()<double>() : make.operator()<float>(), type,
                           {value});
}

Slot widened(Decoding& decoding, Slot value, Type type, uint32_t index, bool ftz) {
  if (index > 0) value = unpack(decoding, value, type, type.bits / 2, index);
  if (ftz) value = flushed_narrow(decoding, value, type);
  Handler handler = nullptr;
  if (type.kind == Type::half)
    handler = vectorised([](uint32_t bits) { return canonical(half_value(bits)); });
  if (type.kind == Type::bfloat) handler = vectorised([](uint32_t bits) { return bfloat_value(bits); });
  if (type.kind == Type::e4m3) handler = vectorised([](uint32_t bits) { return e4m3_value(bits); });
  if (type.kind == Type::e5m2) handler = vectorised([](uint32_t bits) { return e5m2_value(bits); });
  return decoding.computed(handler, ptx::f32, {value});
}

Slot narrowed(Decoding& decoding, Slot value, Type from, Type to, Rounding rounding, bool finite) {
  if (from == ptx::f32 && to.is_16_bit_float() && rounding == Rounding::nearest_even && !finite) {
    const Handler handler = to.kind == Type::half ? vectorised([](float a) { return nearest_half(a); })
                                                  : vectorised([](float a) { return nearest_bfloat(a); });
    return decoding.computed(handler, ptx::b16, {value});
  }
  const auto make = []<class T>() {
    return lane_by_lane([](T a, uint32_t kind, uint32_t mode, uint32_t clamps) {
      return round_to(static_cast<Type::Kind>(kind), a, static_cast<Rounding>(mode), clamps != 0);
    });
  };
  return decoding.computed(from == ptx::f64 ? make.operator()<double>() : make.operator()<float>(), ptx::b32,
                           {value, decoding.constant(to.kind),
                            decoding.constant(static_cast<uint64_t>(rounding)), decoding.constant(finite)});
}

}  // namespace warpsift::emulator
