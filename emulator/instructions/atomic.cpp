// atom, red and fences.
#include <algorithm>
#include <cstring>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/floats.hpp"
#include "emulator/instructions/memory_order.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/access.hpp"
#include "emulator/machine/block.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Type;

/// What one lane's atomic update sees.
template <class T>
struct Update {
  T old, b, c;
  bool in_shared;
};

/// Slots: the old value, the address and one or two operands. Updates that build locks are not `watched` for
/// races, because a plain store may release a lock.
template <class T, class Next, bool watched>
void update(const Op& op, Warp& warp, Mask lanes) {
  Targets targets;
  locate(op, warp, lanes, access_of(op, 1, sizeof(T), true), targets);
  if (op.mode == release_order) warp.block->races.publish(warp.index);
  if (watched && targets.shared != 0) note_atomics(op, warp, targets, sizeof(T));
  bool changed = false;
  for_each_lane(lanes, [&](int lane) {
    Update<T> update{.b = static_cast<T>(warp.row<Cell<T>>(op.slot[2])[lane]),
                     .c = static_cast<T>(warp.row<Cell<T>>(op.slot[3])[lane]),
                     .in_shared = (targets.shared >> lane & 1) != 0};
    std::memcpy(&update.old, targets.at(lane), sizeof(T));
    const T next = Next{}(update);
    changed = changed || next != update.old;
    std::memcpy(targets.at(lane), &next, sizeof(T));
    warp.row<Cell<T>>(op.slot[0])[lane] = update.old;
  });
  if (!changed) ++warp.polls;
}

template <class T, bool watched = true, class Next>
Handler atomically(Next /*next*/) {
  return update<T, Next, watched>;
}

Handler integer_handler(std::string_view name, Type type) {
  return for_integer(type, [name]<class T>() -> Handler {
    using U = Update<T>;
    if (name == "min") return atomically<T>([](U u) { return std::min(u.old, u.b); });
    if (name == "max") return atomically<T>([](U u) { return std::max(u.old, u.b); });
    if constexpr (std::is_signed_v<T>) {
      return integer_handler(name, {Type::untyped, 8 * sizeof(T)});
    } else {
      if (name == "cas") return atomically<T, false>([](U u) { return u.old == u.b ? u.c : u.old; });
      if (name == "exch") return atomically<T, false>([](U u) { return u.b; });
      if (name == "add") return atomically<T>([](U u) -> T { return u.old + u.b; });
      if (name == "and") return atomically<T>([](U u) -> T { return u.old & u.b; });
      if (name == "or") return atomically<T>([](U u) -> T { return u.old | u.b; });
      if (name == "xor") return atomically<T>([](U u) -> T { return u.old ^ u.b; });
      if (name == "inc") return atomically<T>([](U u) -> T { return u.old >= u.b ? 0 : u.old + 1; });
      if (name == "dec")
        return atomically<T>([](U u) -> T { return u.old == 0 || u.old > u.b ? u.b : u.old - 1; });
      return nullptr;
    }
  });
}

template <Type::Kind kind>
uint32_t narrow_sum(uint32_t a, uint32_t b) {
  const auto value = kind == Type::half ? half_value : bfloat_value;
  return round_to(kind, value(a) + value(b), Rounding::nearest_even, false);
}

template <Type::Kind kind>
Handler narrow_add_handler(Type type) {
  if (!type.packed)
    return atomically<uint16_t>([](Update<uint16_t> u) -> uint16_t { return narrow_sum<kind>(u.old, u.b); });
  return atomically<uint32_t>([](Update<uint32_t> u) {
    return narrow_sum<kind>(u.old >> 16, u.b >> 16) << 16 | narrow_sum<kind>(u.old, u.b);
  });
}

Handler float_add_handler(Type type) {
  if (type.kind == Type::half) return narrow_add_handler<Type::half>(type);
  if (type.kind == Type::bfloat) return narrow_add_handler<Type::bfloat>(type);
  if (type == ptx::f64) return atomically<double>([](Update<double> u) { return u.old + u.b; });
  // The unit that adds in global memory flushes subnormals.
  return atomically<float>([](Update<float> u) {
    return canonical(u.in_shared ? u.old + u.b : flush(flush(u.old) + flush(u.b)));
  });
}

void fence(const Op& /*op*/, Warp& warp, Mask /*lanes*/) {
  ++warp.polls;
  warp.block->races.publish(warp.index);
}

}  // namespace

void decode_atomic(Decoding& decoding) {
  const MemoryOrder order = take_memory_order(decoding);
  const std::string_view name =
      decoding.take_any({"add", "min", "max", "and", "or", "xor", "inc", "dec", "cas", "exch"});
  decoding.take("noftz");
  const uint32_t count = take_vector_length(decoding);
  const Type type = decoding.take_type();
  const Handler handler = type.is_integer() ? integer_handler(name, type)
                          : name == "add"   ? float_add_handler(type)
                                            : nullptr;
  if (handler == nullptr) unsupported("it is not known for this type");

  const size_t first = decoding.opcode() == "atom" ? 1 : 0;
  Address address = decoding.address(first, decoding.take_space());
  const Slot replacement = name == "cas" ? decoding.source(first + 2, type) : zero_slot;
  // A vector is atomic element by element.
  for (uint32_t i = 0; i < count; ++i) {
    const Slot old =
        first == 1 ? decoding.result(decoding.elements(0, count)[i], type) : decoding.temporary(type);
    const Slot operand = decoding.source(decoding.elements(first + 1, count)[i], type);
    Op& op = decoding.emit(handler, {old}, {address.base, operand, replacement});
    op.mode = order;
    aim(op, address);
    address.offset += type.bytes();
  }
}

void decode_fence(Decoding& decoding) {
  decoding.take_all_starting("");
  decoding.emit(fence, {}, {});
}

void decode_sleep(Decoding& decoding) {
  decoding.take_type();
  decoding.emit([](const Op&, Warp& warp, Mask) { ++warp.polls; }, {}, {});
}

}  // namespace warpsift::emulator
