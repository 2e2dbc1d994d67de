// Instructions that move bits without changing them: mov, selp, slct, cvta and isspacep.
#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/floats.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/access.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Operand;
using ptx::Type;

void copy_predicate(const Op& op, Warp& warp, Mask lanes) {
  warp.set_predicate(op.slot[0], lanes, warp.predicate(op.slot[1]));
}

Type part_type(Type whole, size_t parts) {
  if ((parts != 2 && parts != 4) || whole.bits < 8 * parts) unsupported("it packs an odd number of parts");
  return {Type::untyped, static_cast<uint8_t>(whole.bits / parts)};
}

Slot pack_all(Decoding& decoding, std::span<const Operand> parts, Type part) {
  if (parts.size() == 1) return decoding.source(parts[0], part);
  const size_t half = parts.size() / 2;
  const Slot low = pack_all(decoding, parts.first(half), part);
  const Slot high = pack_all(decoding, parts.last(half), part);
  return pack(decoding, low, high, static_cast<uint32_t>(part.bits * half));
}

}  // namespace

Handler copy_handler(Type type) {
  if (type == ptx::pred) return copy_predicate;
  return for_word(type, []<class T>() { return vectorised([](T a) { return a; }); });
}

Handler select_handler(Type type) {
  return for_word(type, []<class T>() { return vectorised([](T a, T b, bool p) { return p ? a : b; }); });
}

Handler truncate_handler() {
  return vectorised([](uint64_t a) { return static_cast<uint32_t>(a); });
}

Handler extend_handler(bool is_signed) {
  return is_signed ? vectorised([](int32_t a) { return int64_t{a}; })
                   : vectorised([](uint32_t a) { return uint64_t{a}; });
}

Slot unpack(Decoding& decoding, Slot packed, Type whole, uint32_t bits, uint32_t index) {
  const Handler field = for_word(whole, []<class T>() {
    return vectorised(
        [](T a, uint32_t shift, uint32_t mask) { return static_cast<uint32_t>(a >> shift) & mask; });
  });
  const Slot mask = decoding.constant((uint64_t{1} << bits) - 1);
  return decoding.computed(field, ptx::b32, {packed, decoding.constant(uint64_t{bits} * index), mask});
}

Slot pack(Decoding& decoding, Slot low, Slot high, uint32_t bits) {
  if (bits == 32) {
    const Handler join = vectorised([](uint32_t a, uint32_t b) { return uint64_t{b} << 32 | a; });
    return decoding.computed(join, ptx::b64, {low, high});
  }
  const Handler join = vectorised([](uint32_t a, uint32_t b, uint32_t shift) {
    const uint32_t mask = (1U << shift) - 1;
    return (b & mask) << shift | (a & mask);
  });
  return decoding.computed(join, ptx::b32, {low, high, decoding.constant(bits)});
}

void decode_move(Decoding& decoding) {
  const Type type = decoding.take_type();
  const Operand& to = decoding.operand(0);
  const Operand& from = decoding.operand(1);
  if (from.kind == Operand::Kind::list) {
    decoding.assign(pack_all(decoding, from.parts, part_type(type, from.parts.size())), type);
  } else if (to.kind == Operand::Kind::list) {
    const Type part = part_type(type, to.parts.size());
    // The source may be one of the results, so it is read from a copy.
    const Slot whole = decoding.computed(copy_handler(type), type, {decoding.source(from, type)});
    for (uint32_t i = 0; i < to.parts.size(); ++i) {
      const Slot target = decoding.result(to.parts[i], part);
      unpack(decoding, whole, type, part.bits, i);
      decoding.last_op().slot[0] = target;
    }
  } else {
    decoding.assign(decoding.source(from, type), type);
  }
}

void decode_select(Decoding& decoding) {
  const Type type = decoding.take_type();
  if (decoding.opcode() == "selp") {
    decoding.apply(select_handler(type), type, {type, type, ptx::pred});
    return;
  }
  const Type selector_type = decoding.take_type();
  Slot selector = decoding.source(3, selector_type);
  if (decoding.take("ftz")) selector = flushed(decoding, selector);
  const Handler not_negative = selector_type == ptx::f32 ? vectorised([](float c) { return c >= 0; })
                                                         : vectorised([](int32_t c) { return c >= 0; });
  const Slot first = decoding.computed(not_negative, ptx::pred, {selector});
  decoding.compute(select_handler(type), decoding.result(0, type),
                   {decoding.source(1, type), decoding.source(2, type), first});
}

void decode_address_space(Decoding& decoding) {
  const ptx::Space space = decoding.take_space();
  const uint64_t base = generic_base(space);
  if (decoding.opcode() == "isspacep") {
    if (space == ptx::Space::constant) unsupported("constant memory has no addresses of its own");
    const Handler within =
        vectorised([](uint64_t address, uint64_t window) { return (address ^ window) >> 60 == 0; });
    decoding.compute(within, decoding.result(0, ptx::pred),
                     {decoding.source(1, ptx::b64), decoding.constant(base, ptx::b64)});
    return;
  }
  const bool from_generic = decoding.take("to");
  if (decoding.take_type().bits != 64) unsupported("generic addresses have 64 bits");
  Slot address = decoding.source(1, ptx::b64);
  if (base != 0) {
    const Handler rebase = vectorised([](uint64_t a, uint64_t window) { return (a & UINT32_MAX) | window; });
    address =
        decoding.computed(rebase, ptx::b64, {address, decoding.constant(from_generic ? 0 : base, ptx::b64)});
  }
  decoding.assign(address, ptx::b64);
}

}  // namespace warpsift::emulator
