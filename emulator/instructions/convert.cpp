// cvt. A conversion is a short chain of ops: widen to a float or double, round, clamp and narrow.
#include <algorithm>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/floats.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Type;

/// A row and the type of its values.
struct Value {
  Slot slot;
  Type type;
};

template <class Make>
Handler for_float(Type type, Make make) {
  return type == ptx::f64 ? make.template operator()<double>() : make.template operator()<float>();
}

template <class Make>
Handler for_any_integer(Type type, Make make) {
  if (type.bits != 8) return for_integer(type, make);
  return type.is_signed() ? make.template operator()<int8_t>() : make.template operator()<uint8_t>();
}

/// Extends the low bits of a row to 32, by the sign of a narrower `type`.
Slot extended(Decoding& decoding, Slot value, Type type) {
  if (type.bits >= 32) return value;
  const Handler handler = for_any_integer(type, []<class T>() { return vectorised([](T a) { return a; }); });
  return decoding.computed(handler, ptx::b32, {value});
}

Slot integer_to_integer(Decoding& decoding, Value from, Type to) {
  Slot value = extended(decoding, from.slot, from.type);
  bool wide = from.type.bits == 64;
  const bool saturates = decoding.take("sat");
  if (!wide && (saturates || to.bits == 64)) {
    value = decoding.computed(extend_handler(from.type.is_signed()), ptx::b64, {value});
    wide = true;
  }
  if (saturates) {
    const Handler clamp = for_any_integer(to, []<class T>() {
      return lane_by_lane([](uint64_t bits, uint32_t is_signed) {
        const __int128_t exact = is_signed != 0 ? __int128_t{static_cast<int64_t>(bits)} : __int128_t{bits};
        return static_cast<T>(
            std::clamp<__int128_t>(exact, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
      });
    });
    return decoding.computed(clamp, to, {value, decoding.constant(from.type.is_signed())});
  }
  if (wide && to.bits < 64) value = decoding.computed(truncate_handler(), ptx::b32, {value});
  return extended(decoding, value, to);
}

Value integer_to_float(Decoding& decoding, Value from, Type to, Rounding rounding) {
  const Type wide = to == ptx::f32 ? ptx::f32 : ptx::f64;
  const Type integer{from.type.kind, std::max<uint8_t>(from.type.bits, 32)};
  const Handler handler = for_float(wide, [integer]<class F>() {
    return for_integer(integer,
                       []<class T>() { return lane_by_lane([](T a) { return static_cast<F>(a); }); });
  });
  const Slot slot = decoding.computed(handler, wide, {extended(decoding, from.slot, from.type)});
  set_rounding(decoding.last_op(), rounding);
  return {slot, wide};
}

/// Out of range clamps. NaN gives zero, or the top bit alone where either side has 64 bits.
Slot float_to_integer(Decoding& decoding, Value from, Type to) {
  const Handler handler = for_float(from.type, [to]<class F>() {
    return for_any_integer(to, []<class T>() {
      return lane_by_lane([](F a) -> T {
        using Limits = std::numeric_limits<T>;
        if (std::isnan(a))
          return sizeof(F) == 8 || sizeof(T) == 8 ? static_cast<T>(uint64_t{1} << (8 * sizeof(T) - 1)) : 0;
        if (a <= static_cast<F>(Limits::min())) return Limits::min();
        return a >= static_cast<F>(Limits::max()) ? Limits::max() : static_cast<T>(a);
      });
    });
  });
  return decoding.computed(handler, to, {from.slot});
}

Slot rounded_to_whole(Decoding& decoding, Value value, std::string_view mode) {
  const Handler handler = for_float(value.type, [mode]<class T>() {
    if (mode == "rni") return vectorised([](T a) { return canonical(std::nearbyint(a)); });
    if (mode == "rzi") return vectorised([](T a) { return canonical(std::trunc(a)); });
    if (mode == "rmi") return vectorised([](T a) { return canonical(std::floor(a)); });
    return vectorised([](T a) { return canonical(std::ceil(a)); });
  });
  return decoding.computed(handler, value.type, {value.slot});
}

/// The modifiers of a conversion to or from a floating-point type.
struct Options {
  Rounding rounding;
  std::string_view to_whole;
  bool ftz, saturates, rectifies, finite;
};

Slot convert_element(Decoding& decoding, const Options& options, Value value, uint32_t element, Type to) {
  if (value.type.is_integer()) {
    value = integer_to_float(decoding, value, to, options.rounding);
  } else if (value.type.kind != Type::ieee) {
    value = {widened(decoding, value.slot, value.type, element), ptx::f32};
  } else if (options.ftz && value.type == ptx::f32) {
    value.slot = flushed(decoding, value.slot);
  }
  if (!options.to_whole.empty()) value.slot = rounded_to_whole(decoding, value, options.to_whole);
  if (to.is_integer()) return float_to_integer(decoding, value, to);

  if (options.saturates) value.slot = saturated(decoding, value.slot, value.type);
  if (options.rectifies) value.slot = rectified(decoding, value.slot, value.type);
  if (to.kind != Type::ieee)
    return narrowed(decoding, value.slot, value.type, to, options.rounding, options.finite);
  if (to == ptx::f64 && value.type == ptx::f32) {
    return decoding.computed(vectorised([](float a) { return double{a}; }), to, {value.slot});
  }
  if (to == ptx::f32 && value.type == ptx::f64) {
    value.slot =
        decoding.computed(vectorised([](double a) { return static_cast<float>(a); }), to, {value.slot});
    set_rounding(decoding.last_op(), options.rounding);
  }
  return options.ftz && to == ptx::f32 ? flushed(decoding, value.slot) : value.slot;
}

}  // namespace

void decode_convert(Decoding& decoding) {
  const Type to = decoding.take_type();
  const Type from = decoding.take_type();
  const Value first{decoding.source(1, from), from};
  if (to.is_integer() && from.is_integer())
    return decoding.assign(integer_to_integer(decoding, first, to), to);

  const Options options{
      .rounding = take_rounding(decoding),
      .to_whole = decoding.take_any({"rni", "rzi", "rmi", "rpi"}),
      .ftz = decoding.take("ftz"),
      .saturates = decoding.take("sat"),
      .rectifies = decoding.take("relu"),
      .finite = decoding.take("satfinite"),
  };
  if (!to.packed) return decoding.assign(convert_element(decoding, options, first, 0, to), to);
  // Of two source operands, the first goes to the upper half.
  const Slot high = convert_element(decoding, options, first, from.packed ? 1 : 0, to);
  const Slot low =
      convert_element(decoding, options, from.packed ? first : Value{decoding.source(2, from), from}, 0, to);
  decoding.assign(pack(decoding, low, high, to.bits / 2), to);
}

}  // namespace warpsift::emulator
