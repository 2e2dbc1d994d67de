// Logic, shifts and bit fields.
#include <algorithm>
#include <functional>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::b32;
using ptx::Type;

template <class Combine>
void combine_predicates(const Op& op, Warp& warp, Mask lanes) {
  warp.set_predicate(op.slot[0], lanes, Combine{}(warp.predicate(op.slot[1]), warp.predicate(op.slot[2])));
}

uint32_t look_up_bits(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    const uint32_t matches = (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    result |= matches & (0 - (table >> row & 1));
  }
  return result;
}

template <class T>
constexpr uint32_t width = 8 * sizeof(T);

uint64_t low_mask(uint32_t bits) { return bits >= 64 ? UINT64_MAX : (uint64_t{1} << bits) - 1; }

template <class T>
T extract_field(T value, uint32_t position, uint32_t length) {
  position &= 0xff;
  length &= 0xff;
  if (length == 0) return 0;
  const bool negative =
      std::is_signed_v<T> && (value >> std::min(position + length - 1, width<T> - 1) & 1) != 0;
  if (position >= width<T>) return negative ? -1 : 0;
  const uint64_t mask = low_mask(std::min(length, width<T> - position));
  return static_cast<T>((static_cast<uint64_t>(value) >> position & mask) | (negative ? ~mask : 0));
}

template <class T>
T insert_field(T field, T into, uint32_t position, uint32_t length) {
  position &= 0xff;
  if (position >= width<T>) return into;
  const auto mask = static_cast<T>(low_mask(length & 0xff) << position);
  return (into & ~mask) | (field << position & mask);
}

/// The position of the `offset`-th set bit of `mask`, counted from `base` in the direction of its sign.
uint32_t find_nth_set(uint32_t mask, uint32_t base, int32_t offset) {
  if (offset == 0) return base < 32 && (mask >> base & 1) != 0 ? base : UINT32_MAX;
  const int step = offset > 0 ? 1 : -1;
  for (uint32_t position = base; position < 32; position += step) {
    if ((mask >> position & 1) != 0 && (offset -= step) == 0) return position;
  }
  return UINT32_MAX;
}

uint32_t permute_bytes(uint32_t a, uint32_t b, uint32_t selectors) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint32_t selector = selectors >> (4 * i);
    const uint32_t byte = ((selector & 4) != 0 ? b : a) >> (8 * (selector & 3)) & 0xff;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xff : byte) << (8 * i);
  }
  return result;
}

}  // namespace

Handler not_handler() {
  return [](const Op& op, Warp& warp, Mask lanes) {
    warp.set_predicate(op.slot[0], lanes, ~warp.predicate(op.slot[1]));
  };
}

Handler predicate_handler(std::string_view operation) {
  if (operation == "and") return combine_predicates<std::bit_and<>>;
  if (operation == "or") return combine_predicates<std::bit_or<>>;
  return operation == "xor" ? combine_predicates<std::bit_xor<>> : nullptr;
}

void decode_logic(Decoding& decoding) {
  const std::string_view opcode = decoding.opcode();
  const Type type = decoding.take_type();
  if (opcode == "lop3") {
    const Handler handler = vectorised(
        [](uint32_t a, uint32_t b, uint32_t c, uint32_t table) { return look_up_bits(a, b, c, table); });
    decoding.apply(handler, b32, {b32, b32, b32, b32});
  } else if (opcode == "cnot") {
    decoding.apply(for_integer(type, []<class T>() { return lane_by_lane([](T a) -> T { return a == 0; }); }),
                   type, {type});
  } else if (opcode == "not") {
    const Handler invert = for_word(type, []<class T>() { return vectorised([](T a) { return ~a; }); });
    decoding.apply(type == ptx::pred ? not_handler() : invert, type, {type});
  } else {
    const Handler bitwise = for_word(type, [opcode]<class T>() {
      if (opcode == "and") return vectorised([](T a, T b) { return a & b; });
      if (opcode == "or") return vectorised([](T a, T b) { return a | b; });
      return vectorised([](T a, T b) { return a ^ b; });
    });
    decoding.apply(type == ptx::pred ? predicate_handler(opcode) : bitwise, type, {type, type});
  }
}

void decode_shift(Decoding& decoding) {
  const Type type = decoding.take_type();
  if (decoding.opcode() == "shl") {
    const Handler handler = for_word(type, []<class T>() {
      return vectorised([](T a, uint32_t count) {
        return (a << (T{count} % width<T>)) & (T{count} < width<T> ? ~T{0} : 0);
      });
    });
    decoding.apply(handler, type, {type, b32});
  } else if (decoding.opcode() == "shr") {
    const Handler handler = for_integer(type, []<class T>() {
      return vectorised([](T a, uint32_t count) {
        const auto shifted = static_cast<T>(Cell<T>{a} >> std::min(count, width<T> - 1));
        return std::is_signed_v<T> || count < width<T> ? shifted : T{0};
      });
    });
    decoding.apply(handler, type, {type, b32});
  } else {
    const bool left = decoding.take_any({"l", "r"}) == "l";
    const Handler limit = decoding.take_any({"clamp", "wrap"}) == "clamp"
                              ? vectorised([](uint32_t n) { return std::min(n, 32U); })
                              : vectorised([](uint32_t n) { return n % 32; });
    const Slot count = decoding.computed(limit, b32, {decoding.source(3, b32)});
    // Lanes that are switched off may hold any count.
    const Handler funnel = left ? vectorised([](uint32_t a, uint32_t b, uint32_t n) {
      return static_cast<uint32_t>((uint64_t{b} << 32 | a) << n % 64 >> 32);
    })
                                : vectorised([](uint32_t a, uint32_t b, uint32_t n) {
                                    return static_cast<uint32_t>((uint64_t{b} << 32 | a) >> n % 64);
                                  });
    decoding.compute(funnel, decoding.result(0, b32),
                     {decoding.source(1, b32), decoding.source(2, b32), count});
  }
}

void decode_bit_count(Decoding& decoding) {
  const std::string_view opcode = decoding.opcode();
  const Type type = decoding.take_type();
  if (opcode == "fns") {
    const Handler handler = lane_by_lane(
        [](uint32_t mask, uint32_t base, int32_t offset) { return find_nth_set(mask, base, offset); });
    decoding.apply(handler, b32, {b32, b32, b32});
  } else if (opcode == "bfind") {
    const Handler handler = for_word(type, []<class T>() {
      return lane_by_lane([](T a, uint32_t is_signed, uint32_t as_shift) -> uint32_t {
        if (is_signed != 0 && a >> (width<T> - 1) != 0) a = ~a;
        if (a == 0) return UINT32_MAX;
        return as_shift != 0 ? std::countl_zero(a) : std::bit_width(a) - 1;
      });
    });
    decoding.compute(handler, decoding.result(0, b32),
                     {decoding.source(1, type), decoding.constant(type.is_signed()),
                      decoding.constant(decoding.take("shiftamt"))});
  } else {
    const Handler handler = for_word(type, [opcode]<class T>() {
      if (opcode == "popc") return lane_by_lane([](T a) { return std::popcount(a); });
      if (opcode == "clz") return lane_by_lane([](T a) { return std::countl_zero(a); });
      return lane_by_lane([](T a) {
        T reversed = 0;
        for (; a != 0; a &= a - 1) reversed |= T{1} << (width<T> - 1 - std::countr_zero(a));
        return reversed;
      });
    });
    decoding.apply(handler, opcode == "brev" ? type : b32, {type});
  }
}

void decode_bit_field(Decoding& decoding) {
  const std::string_view opcode = decoding.opcode();
  const Type type = decoding.take_type();
  const Handler extract = for_integer(type, []<class T>() {
    return lane_by_lane(
        [](T a, uint32_t position, uint32_t length) { return extract_field(a, position, length); });
  });
  const Handler insert = for_word(type, []<class T>() {
    return lane_by_lane(
        [](T a, T b, uint32_t position, uint32_t length) { return insert_field(a, b, position, length); });
  });
  if (opcode == "bfe") {
    decoding.apply(extract, type, {type, b32, b32});
  } else if (opcode == "bfi") {
    decoding.apply(insert, type, {type, type, b32, b32});
  } else {
    const Handler limit = decoding.take_any({"clamp", "wrap"}) == "clamp"
                              ? vectorised([](uint32_t n) { return std::min(n, 32U); })
                              : vectorised([](uint32_t n) { return n % 32; });
    const Slot first = decoding.source(1, b32);
    const Slot length = decoding.computed(limit, b32, {decoding.source(2, b32)});
    if (type.bits != 32) unsupported("it is not known for this type");
    if (opcode == "szext") {
      decoding.compute(extract, decoding.result(0, b32), {first, zero_slot, length});
    } else {
      const Slot position = decoding.computed(limit, b32, {first});
      decoding.compute(insert, decoding.result(0, b32),
                       {decoding.constant(UINT32_MAX), zero_slot, position, length});
    }
  }
}

void decode_byte_op(Decoding& decoding) {
  if (decoding.opcode() == "prmt") {
    decoding.take_type();
    decoding.apply(vectorised([](uint32_t a, uint32_t b, uint32_t c) { return permute_bytes(a, b, c); }), b32,
                   {b32, b32, b32});
    return;
  }
  const Handler dot = lane_by_lane([](uint32_t a, uint32_t b, int32_t sum, uint32_t signs) {
    const auto byte = [](uint32_t bits, bool is_signed) {
      return is_signed ? int{static_cast<int8_t>(bits)} : int{static_cast<uint8_t>(bits)};
    };
    for (int shift = 0; shift < 32; shift += 8)
      sum += byte(a >> shift, signs & 1) * byte(b >> shift, signs & 2);
    return sum;
  });
  const bool a_signed = decoding.take_type().is_signed();
  const bool b_signed = decoding.take_type().is_signed();
  decoding.compute(dot, decoding.result(0, b32),
                   {decoding.source(1, b32), decoding.source(2, b32), decoding.source(3, b32),
                    decoding.constant(a_signed + 2 * b_signed)});
}

}  // namespace warpsift::emulator
