// atom, red, fences and griddepcontrol.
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

/// Slots: the old value, the address and one or two operands. The updates that locks are built from (cas and
/// exch) are not `watched` for races, because a plain store may release a lock. With `mode` set, the lanes go
/// in a random order.
template <class T, class Next, bool watched>
void update(const Op& op, Warp& warp, Mask lanes) {
  Targets targets;
  locate(op, warp, lanes, access_of(op, 1, sizeof(T), true), targets);
  std::array<uint8_t, warp_size> listed{};
  size_t count = 0;
  for_each_lane(lanes, [&](int lane) { listed[count++] = static_cast<uint8_t>(lane); });
  std::span order(listed.data(), count);
  if (op.mode != 0) warp.grid->random.shuffle(order);

  RaceDetector& races = warp.grid->races;
  // NVIDIA's own samples find the last block by a fence and an atomic count, with no second fence after it.
  const bool fenced = warp.order.fenced_for_device != 0 || warp.block->order.fenced_for_device != 0;
  const auto order_of_change = static_cast<uint8_t>(op.order | (watched && fenced ? acquiring : 0));
  bool changed = false;
  for (const int lane : order) {
    Update<T> update{.b = static_cast<T>(warp.row<Cell<T>>(op.slot[2])[lane]),
                     .c = static_cast<T>(warp.row<Cell<T>>(op.slot[3])[lane]),
                     .in_shared = (targets.shared >> lane & 1) != 0};
    std::memcpy(&update.old, targets.at(lane), sizeof(T));
    T next = Next{}(update);
    const bool differs = std::memcmp(&next, &update.old, sizeof next) != 0;
    if ((targets.watched >> lane & 1) != 0) {
      races.ordering.read_flag(warp, targets.host[lane], differs ? order_of_change : op.order);
      if (differs) {
        races.ordering.write_flag(warp, targets.host[lane], op.order);
        races.note_write(op, warp, targets, lane, &next, sizeof next,
                         watched ? Stamp::atomic : Stamp::strong);
      }
    }
    changed = changed || differs;
    std::memcpy(targets.at(lane), &next, sizeof(T));
    warp.row<Cell<T>>(op.slot[0])[lane] = update.old;
  }
  if (changed) {
    warp.order.snapshot = 0;
  } else {
    ++warp.polls;
  }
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
  // A GPU's atomic add flushes subnormals in global memory, but not in shared memory.
  return atomically<float>([](Update<float> u) {
    return canonical(u.in_shared ? u.old + u.b : flush(flush(u.old) + flush(u.b)));
  });
}

void fence(const Op& op, Warp& warp, Mask /*lanes*/) {
  ++warp.polls;
  warp.grid->races.ordering.fence(warp, (op.order & block_scoped) != 0);
}

void wait_for_grid(const Op& /*op*/, Warp& warp, Mask /*lanes*/) {
  warp.grid->waited = warp.order.waited_for_grid = true;
}

}  // namespace

void decode_atomic(Decoding& decoding) {
  const uint8_t order = take_memory_order(decoding);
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
    op.order = order;
    op.mode = type.is_integer() ? 0 : 1;
    op.updates = true;
    set_address(op, address);
    address.offset += type.bytes();
  }
}

void decode_fence(Decoding& decoding) {
  // A proxy fence orders one thread's own accesses through two paths, and here there is one path.
  const bool proxy = decoding.take("proxy");
  const bool within_block = decoding.take("cta");
  decoding.take_all_starting("");
  if (!proxy) decoding.emit(fence, {}, {}).order = within_block ? block_scoped : 0;
}

void decode_grid_dependency(Decoding& decoding) {
  if (!decoding.take("launch_dependents") && decoding.take("wait")) decoding.emit(wait_for_grid, {}, {});
}

void decode_sleep(Decoding& decoding) {
  decoding.take_type();
  decoding.emit([](const Op&, Warp& warp, Mask) { ++warp.polls; }, {}, {});
}

}  // namespace warpsift::emulator
