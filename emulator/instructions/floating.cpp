// Floating-point arithmetic.
#include "emulator/instructions/approximate.hpp"
#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/floats.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Type;

/// The lesser or greater value, where -0 is less than +0 and a NaN loses to a number.
template <bool greater, class T>
T extreme(T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  const Bits x = std::bit_cast<Bits>(a);
  const Bits y = std::bit_cast<Bits>(b);
  const T if_equal = std::bit_cast<T>(greater ? x & y : x | y);
  const T if_different = ((greater ? a > b : a < b) | std::isnan(b)) ? a : b;
  return canonical(a == b ? if_equal : if_different);
}

/// a * b + c of two 16-bit floats, rounded to odd, so that rounding it again to 16 bits is exact.
double fma_to_odd(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double part_of_c = sum - product;
  const double error = (product - (sum - part_of_c)) + (c - part_of_c);
  const auto bits = std::bit_cast<uint64_t>(sum);
  if (!std::isfinite(sum) || error == 0 || bits % 2 == 1) return sum;
  return std::bit_cast<double>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

template <class T, bool ftz>
struct Arithmetic {
  static T in(T value) { return flush<ftz>(value); }
  static T out(T value) { return canonical(flush<ftz>(value)); }

  static Handler handler(std::string_view name) {
    if (name == "add") return vectorised([](T a, T b) { return out(in(a) + in(b)); });
    if (name == "sub") return vectorised([](T a, T b) { return out(in(a)-in(b)); });
    if (name == "mul") return vectorised([](T a, T b) { return out(in(a)*in(b)); });
    if (name == "div") return vectorised([](T a, T b) { return out(in(a) / in(b)); });
    if (name == "fma" || name == "mad")
      return vectorised([](T a, T b, T c) { return out(std::fma(in(a), in(b), in(c))); });
    if (name == "min") return vectorised([](T a, T b) { return extreme<false>(in(a), in(b)); });
    if (name == "max") return vectorised([](T a, T b) { return extreme<true>(in(a), in(b)); });
    if (name == "abs") return vectorised([](T a) { return canonical(std::abs(in(a))); });
    if (name == "neg") return vectorised([](T a) { return canonical(-in(a)); });
    if (name == "copysign") return vectorised([](T a, T b) { return std::copysign(b, a); });
    if (name == "rcp") return vectorised([](T a) { return out(1 / in(a)); });
    if (name == "sqrt") return vectorised([](T a) { return out(std::sqrt(in(a))); });
    if (name == "rsqrt")
      return lane_by_lane([](T a) { return out(static_cast<T>(1 / std::sqrt(double{in(a)}))); });
    return nullptr;
  }
};

/// The modifiers of an arithmetic instruction.
struct Options {
  std::string_view name;
  Rounding rounding;
  bool ftz, saturates, rectifies, keeps_nan;
  bool approximate;
  bool of_magnitudes;  ///< min.xorsign.abs: the lesser magnitude, with the product of the signs.
};

using Sources = std::array<Slot, 3>;

Slot compute(Decoding& decoding, const Options& options, Type type, const Sources& sources) {
  const auto find =
      type == ptx::f64
          ? (options.ftz ? Arithmetic<double, true>::handler : Arithmetic<double, false>::handler)
          : (options.ftz ? Arithmetic<float, true>::handler : Arithmetic<float, false>::handler);
  const Handler handler = options.approximate && type == ptx::f32
                              ? approximate_handler(options.name, options.ftz)
                              : find(options.name);
  const auto operand = [&](size_t i) {
    return options.of_magnitudes ? decoding.computed(find("abs"), type, {sources[i]}) : sources[i];
  };
  Slot value = decoding.computed(handler, type, {operand(0), operand(1), sources[2]});
  set_rounding(decoding.last_op(), options.rounding);
  if (options.of_magnitudes) {
    const Handler sign = vectorised([](float v, uint32_t a, uint32_t b) {
      return canonical(std::bit_cast<float>(std::bit_cast<uint32_t>(v) | ((a ^ b) & 0x80000000)));
    });
    value = decoding.computed(sign, type, {value, sources[0], sources[1]});
  }
  if (options.keeps_nan) {
    const Handler keep =
        vectorised([](float v, float a, float b) { return (a != a) | (b != b) ? canonical(a + b) : v; });
    value = decoding.computed(keep, type, {value, sources[0], sources[1]});
  }
  return value;
}

Slot clamp(Decoding& decoding, const Options& options, Slot value, Type type) {
  if (options.saturates) return saturated(decoding, value, type);
  return options.rectifies ? rectified(decoding, value, type) : value;
}

/// Computes one element of a half or bfloat16 instruction. A float has over twice their precision, so double
/// rounding does no harm to a single operation. A fused multiply-add is two, and goes through a double.
Slot compute_narrow(Decoding& decoding, const Options& options, Type type, Sources sources,
                    uint32_t element) {
  for (size_t i = 0; i + 1 < decoding.operand_count(); ++i) {
    sources[i] = widened(decoding, sources[i], type, element, options.ftz);
  }
  const Type wide = options.name == "fma" ? ptx::f64 : ptx::f32;
  const Handler fused = lane_by_lane([](float a, float b, float c) { return fma_to_odd(a, b, c); });
  const Slot exact = wide == ptx::f64 ? decoding.computed(fused, wide, {sources[0], sources[1], sources[2]})
                                      : compute(decoding, options, wide, sources);
  const Slot value = narrowed(decoding, clamp(decoding, options, exact, wide), wide, type, options.rounding);
  return options.ftz ? flushed_narrow(decoding, value, type) : value;
}

}  // namespace

void decode_float_arithmetic(Decoding& decoding, Type type) {
  const std::string_view precision = decoding.take_any({"approx", "full"});
  const Options options{
      .name = precision == "approx" && decoding.opcode() == "div" ? "div.approx" : decoding.opcode(),
      .rounding = take_rounding(decoding),
      .ftz = decoding.take("ftz"),
      .saturates = decoding.take("sat"),
      .rectifies = decoding.take("relu"),
      .keeps_nan = type != ptx::f64 && decoding.take("NaN"),
      .approximate = !precision.empty(),
      .of_magnitudes = type != ptx::f64 && decoding.take("xorsign") && decoding.take("abs"),
  };
  const size_t most = options.name == "fma" || options.name == "mad" ? 3 : 2;
  if (decoding.operand_count() > 1 + most) unsupported("it has too many operands");
  Sources sources{zero_slot, zero_slot, zero_slot};
  for (size_t i = 0; i + 1 < decoding.operand_count(); ++i) sources[i] = decoding.source(i + 1, type);

  if (type.kind == Type::ieee) {
    decoding.assign(clamp(decoding, options, compute(decoding, options, type, sources), type), type);
  } else if (type.is_16_bit_float()) {
    const Slot low = compute_narrow(decoding, options, type, sources, 0);
    decoding.assign(
        type.packed ? pack(decoding, low, compute_narrow(decoding, options, type, sources, 1), 16) : low,
        type);
  } else {
    unsupported("it is not known for this type");
  }
}

}  // namespace warpsift::emulator
