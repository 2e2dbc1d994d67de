// Integer arithmetic. The emulator is built with -fwrapv, so signed values wrap as they do on a GPU.
#include <algorithm>
#include <limits>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/comparisons.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Type;

/// The integer of twice the width and the same signedness.
template <class T>
using Twice = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, int32_t, std::conditional_t<sizeof(T) == 4, int64_t, __int128_t>>,
    std::conditional_t<sizeof(T) == 2, uint32_t, std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>>>;

Handler add_handler(Type type) {
  return for_word(type, []<class T>() { return vectorised([](T a, T b) { return a + b; }); });
}

Handler subtract_handler(Type type) {
  return for_word(type, []<class T>() { return vectorised([](T a, T b) { return a - b; }); });
}

Handler multiply_handler(Type type, std::string_view part) {
  if (part == "lo")
    return for_word(type, []<class T>() { return vectorised([](T a, T b) { return a * b; }); });
  return for_integer(type, [part]<class T>() -> Handler {
    if constexpr (sizeof(T) < 8) {
      if (part == "wide") return vectorised([](T a, T b) { return Twice<T>{a} * b; });
    }
    if (part != "hi") return nullptr;
    return vectorised([](T a, T b) { return static_cast<T>(Twice<T>{a} * b >> (8 * sizeof(T))); });
  });
}

Handler multiply_24_handler(Type type, std::string_view part) {
  const auto make = [part]<class T>() {
    constexpr auto product = [](T a, T b) { return int64_t{T(a << 8) >> 8} * (T(b << 8) >> 8); };
    using Product = decltype(product);
    return part == "hi" ? lane_by_lane([](T a, T b) { return static_cast<T>(Product{}(a, b) >> 16); })
                        : lane_by_lane([](T a, T b) { return static_cast<T>(Product{}(a, b)); });
  };
  return type.is_signed() ? make.operator()<int32_t>() : make.operator()<uint32_t>();
}

/// A GPU does not trap on a zero divisor, and PTX leaves the result open.
template <class T>
T quotient(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(0 - a);
  return static_cast<T>(a / b);
}

Handler binary_handler(std::string_view opcode, Type type) {
  return for_integer(type, [opcode]<class T>() -> Handler {
    if (opcode == "min") return comparing<T>([](T a, T b) -> T { return a < b ? a : b; });
    if (opcode == "max") return comparing<T>([](T a, T b) -> T { return a > b ? a : b; });
    if (opcode == "div") return lane_by_lane([](T a, T b) { return quotient(a, b); });
    if (opcode == "rem") return lane_by_lane([](T a, T b) { return static_cast<T>(a - quotient(a, b) * b); });
    return nullptr;
  });
}

int32_t saturate(int64_t value) {
  return static_cast<int32_t>(std::clamp<int64_t>(value, INT32_MIN, INT32_MAX));
}

/// Adds or subtracts, with the carry flag as an input (addc, subc, madc) or an output (.cc).
void add_with_carry(Decoding& decoding, Type type, Slot a, Slot b, bool subtracts, bool sets_carry) {
  const Slot carry_in = decoding.opcode().ends_with('c') ? decoding.carry() : zero_slot;
  const Slot sign = decoding.constant(subtracts);
  const Handler sum = for_word(type, []<class T>() {
    return lane_by_lane(
        [](T x, T y, uint32_t carry, uint32_t minus) { return minus != 0 ? x - y - carry : x + y + carry; });
  });
  const Handler carry_out = for_word(type, []<class T>() {
    return lane_by_lane([](T x, T y, uint32_t carry, uint32_t minus) {
      const Twice<T> exact = minus != 0 ? Twice<T>{x} - y - carry : Twice<T>{x} + y + carry;
      return static_cast<uint32_t>(exact >> (8 * sizeof(T))) & 1;
    });
  });
  const Slot value = decoding.computed(sum, type, {a, b, carry_in, sign});
  if (sets_carry) decoding.compute(carry_out, decoding.carry(), {a, b, carry_in, sign});
  decoding.assign(value, type);
}

void add(Decoding& decoding, Type type, Slot a, Slot b, bool subtracts) {
  const bool sets_carry = decoding.take("cc");
  if (sets_carry || decoding.opcode().ends_with('c'))
    return add_with_carry(decoding, type, a, b, subtracts, sets_carry);
  Handler handler = subtracts ? subtract_handler(type) : add_handler(type);
  if (type.bits == 32 && decoding.take("sat")) {
    handler = subtracts ? lane_by_lane([](int32_t x, int32_t y) { return saturate(int64_t{x} - y); })
                        : lane_by_lane([](int32_t x, int32_t y) { return saturate(int64_t{x} + y); });
  }
  decoding.compute(handler, decoding.result(0, type), {a, b});
}

void multiply(Decoding& decoding, Type type) {
  const std::string_view opcode = decoding.opcode();
  const std::string_view part = decoding.take_any({"lo", "hi", "wide"});
  const Type product_type{type.kind, static_cast<uint8_t>(part == "wide" ? 2 * type.bits : type.bits)};
  const Handler handler =
      opcode.ends_with("24") ? multiply_24_handler(type, part) : multiply_handler(type, part);
  const Slot product =
      decoding.computed(handler, product_type, {decoding.source(1, type), decoding.source(2, type)});
  if (opcode.starts_with("mul")) return decoding.assign(product, product_type);
  add(decoding, product_type, product, decoding.source(3, product_type), false);
}

/// add, min and max on two 16-bit integers side by side.
void compute_packed(Decoding& decoding, Type type) {
  const Type half{type.kind, 16};
  const Handler handler =
      decoding.opcode() == "add" ? add_handler(half) : binary_handler(decoding.opcode(), half);
  const bool relu = decoding.take("relu");
  const auto element = [&](uint32_t index) {
    const Slot value = decoding.computed(handler, half,
                                         {unpack(decoding, decoding.source(1, type), type, 16, index),
                                          unpack(decoding, decoding.source(2, type), type, 16, index)});
    return relu ? decoding.computed(binary_handler("max", half), half, {value, zero_slot}) : value;
  };
  const Slot low = element(0);
  decoding.assign(pack(decoding, low, element(1), 16), type);
}

}  // namespace

void decode_integer_arithmetic(Decoding& decoding, Type type) {
  const std::string_view opcode = decoding.opcode();
  if (type.packed) {
    compute_packed(decoding, type);
  } else if (opcode.starts_with("add") || opcode.starts_with("sub")) {
    add(decoding, type, decoding.source(1, type), decoding.source(2, type), opcode.starts_with("sub"));
  } else if (opcode.starts_with("mul") || opcode.starts_with("mad")) {
    multiply(decoding, type);
  } else if (opcode == "neg") {
    decoding.compute(subtract_handler(type), decoding.result(0, type), {zero_slot, decoding.source(1, type)});
  } else if (opcode == "abs") {
    const Slot value = decoding.source(1, type);
    const Slot negated = decoding.computed(subtract_handler(type), type, {zero_slot, value});
    decoding.compute(binary_handler("max", type), decoding.result(0, type), {value, negated});
  } else if (opcode == "sad") {
    const Handler handler = for_integer(type, []<class T>() {
      return lane_by_lane([](T a, T b, T c) { return static_cast<T>(c + (a < b ? b - a : a - b)); });
    });
    decoding.apply(handler, type, {type, type, type});
  } else {
    const Slot value = decoding.computed(binary_handler(opcode, type), type,
                                         {decoding.source(1, type), decoding.source(2, type)});
    const bool relu = decoding.take("relu");
    decoding.assign(relu ? decoding.computed(binary_handler("max", type), type, {value, zero_slot}) : value,
                    type);
  }
}

}  // namespace warpsift::emulator
