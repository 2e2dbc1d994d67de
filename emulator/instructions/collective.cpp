// Collective instructions: shuffles, votes, reductions and barriers. CollectiveSlot gives their slots.
#include <algorithm>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/block.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::b32;
using ptx::Type;

enum class Direction { up, down, butterfly, index };

/// PTX does not define what a lane reads from an inactive lane. Here it is garbage of either sign.
template <Direction direction>
void shuffle(const Op& op, Warp& warp, Mask lanes) {
  const auto* values = warp.row<uint32_t>(op.slot[collective_a]);
  const auto* selectors = warp.row<int32_t>(op.slot[collective_b]);
  const auto* limits = warp.row<int32_t>(op.slot[collective_c]);
  const Mask* members = warp.row<Mask>(op.slot[collective_members]);
  alignas(64) uint32_t offered[warp_size];
  alignas(64) int32_t from[warp_size];
  Mask in_range = 0;
  for (int lane = 0; lane < warp_size; ++lane) {
    const int32_t selector = selectors[lane] & 31;
    const int32_t segment = limits[lane] >> 8 & 31;
    const int32_t bound = (lane & segment) | (limits[lane] & 31 & ~segment);
    int32_t other = (lane & segment) | (selector & ~segment);
    if constexpr (direction == Direction::up) other = lane - selector;
    if constexpr (direction == Direction::down) other = lane + selector;
    if constexpr (direction == Direction::butterfly) other = lane ^ selector;
    const bool valid = direction == Direction::up ? other >= bound : other <= bound;
    from[lane] = valid ? other : lane;
    in_range |= lane_bits<Mask>[lane] & (0 - Mask{valid});
    offered[lane] = values[lane];
  }
  write_row<uint32_t>(warp, op.slot[collective_result], lanes, [&](int lane) {
    const bool present = ((members[lane] & lanes) >> from[lane] & 1) != 0;
    return present ? offered[from[lane]] : poison_word ^ static_cast<uint32_t>(from[lane]) << 31;
  });
  warp.set_predicate(op.slot[collective_predicate], lanes, in_range);
}

/// Calls `visit(group)` for each set of the lanes that name the same members.
template <class Visit>
void for_each_group(const Op& op, const Warp& warp, Mask lanes, Visit visit) {
  const auto* members = warp.row<Mask>(op.slot[collective_members]);
  while (lanes != 0) {
    const int leader = first_lane(lanes);
    const Mask group = (members[leader] & lanes) | Mask{1} << leader;
    visit(group);
    lanes &= ~group;
  }
}

void broadcast(const Op& op, Warp& warp, Mask group, uint32_t value) {
  write_row<uint32_t>(warp, op.slot[collective_result], group, [=](int) { return value; });
}

template <class T>
Mask lanes_holding(const T* values, T wanted) {
  Mask lanes = 0;
  for (int lane = 0; lane < warp_size; ++lane)
    lanes |= lane_bits<Mask>[lane] & (0 - Mask{values[lane] == wanted});
  return lanes;
}

/// Writes the ballot, and as the predicate `Verdict(ballot, group)`.
template <class Verdict>
Handler vote(Verdict /*verdict*/) {
  return [](const Op& op, Warp& warp, Mask lanes) {
    const Mask true_votes = lanes_holding(warp.row<uint32_t>(op.slot[collective_a]), 1U);
    for_each_group(op, warp, lanes, [&](Mask group) {
      broadcast(op, warp, group, true_votes & group);
      warp.set_predicate(op.slot[collective_predicate], group,
                         Verdict{}(true_votes & group, group) ? all_lanes : 0);
    });
  };
}

template <class T, bool all>
void match(const Op& op, Warp& warp, Mask lanes) {
  const T* values = warp.row<T>(op.slot[collective_a]);
  for_each_group(op, warp, lanes, [&](Mask group) {
    for (Mask left = group; left != 0;) {
      const Mask alike = lanes_holding(values, values[first_lane(left)]) & left;
      broadcast(op, warp, alike, all && alike != group ? 0 : alike);
      warp.set_predicate(op.slot[collective_predicate], alike, alike == group ? all_lanes : 0);
      left &= ~alike;
    }
  });
}

template <class T, class Combine>
Handler reduce(Combine /*combine*/) {
  return [](const Op& op, Warp& warp, Mask lanes) {
    const T* values = warp.row<T>(op.slot[collective_a]);
    for_each_group(op, warp, lanes, [&](Mask group) {
      T total = values[first_lane(group)];
      for_each_lane(group & (group - 1), [&](int lane) { total = Combine{}(total, values[lane]); });
      broadcast(op, warp, group, static_cast<uint32_t>(total));
    });
  };
}

void sync_warp(const Op& op, Warp& warp, Mask lanes) {
  for_each_group(op, warp, lanes, [&](Mask group) { warp.grid->races.ordering.sync_lanes(warp, group); });
}

void elect(const Op& op, Warp& warp, Mask lanes) {
  for_each_group(op, warp, lanes, [&](Mask group) {
    broadcast(op, warp, group, static_cast<uint32_t>(first_lane(group)));
    warp.set_predicate(op.slot[collective_predicate], group, Mask{1} << first_lane(group));
  });
}

/// Emits a collective op whose last operand names its members. The results are `value`, `value|predicate` or,
/// if `only_predicate`, `predicate`.
Op& emit_collective(Decoding& decoding, Handler handler, std::array<Slot, 3> sources,
                    bool only_predicate = false) {
  if (!decoding.take("sync")) unsupported("the form without .sync does not exist on the emulated GPU");
  if (handler == nullptr) unsupported("its mode is unknown");
  const ptx::Operand sink{.kind = ptx::Operand::Kind::name, .name = "_"};
  const ptx::Operand& results = decoding.operand_count() > 1 ? decoding.operand(0) : sink;
  const bool both = results.kind == ptx::Operand::Kind::pair;
  const Slot value = decoding.result(both ? results.parts[0] : only_predicate ? sink : results, b32);
  const Slot predicate = decoding.result(both             ? results.parts[1]
                                         : only_predicate ? results
                                                          : sink,
                                         ptx::pred);
  const Slot members = decoding.source(decoding.operand_count() - 1, b32);
  Op& op = decoding.emit(handler, {value, predicate}, {sources[0], sources[1], sources[2], members});
  op.flow = Flow::collective;
  return op;
}

}  // namespace

void decode_shuffle(Decoding& decoding) {
  decoding.take_type();
  Handler handler = nullptr;
  if (decoding.take("up")) handler = shuffle<Direction::up>;
  if (decoding.take("down")) handler = shuffle<Direction::down>;
  if (decoding.take("bfly")) handler = shuffle<Direction::butterfly>;
  if (decoding.take("idx")) handler = shuffle<Direction::index>;
  emit_collective(decoding, handler,
                  {decoding.source(1, b32), decoding.source(2, b32), decoding.source(3, b32)});
}

void decode_vote(Decoding& decoding) {
  const bool only_predicate = decoding.take_type() == ptx::pred;
  Handler handler = nullptr;
  if (decoding.take("all")) handler = vote([](Mask true_votes, Mask group) { return true_votes == group; });
  if (decoding.take("any")) handler = vote([](Mask true_votes, Mask) { return true_votes != 0; });
  if (decoding.take("uni"))
    handler = vote([](Mask true_votes, Mask group) { return true_votes == 0 || true_votes == group; });
  if (decoding.take("ballot")) handler = vote([](Mask, Mask) { return false; });
  const Slot votes = decoding.computed(select_handler(b32), b32,
                                       {decoding.constant(1), zero_slot, decoding.source(1, ptx::pred)});
  emit_collective(decoding, handler, {votes, zero_slot, zero_slot}, only_predicate);
}

void decode_match(Decoding& decoding) {
  const Type type = decoding.take_type();
  const bool all = decoding.take_any({"any", "all"}) == "all";
  const Handler handler = for_word(type, [all]<class T>() { return all ? match<T, true> : match<T, false>; });
  emit_collective(decoding, handler, {decoding.source(1, type), zero_slot, zero_slot}).wide = type.bits == 64;
}

void decode_redux(Decoding& decoding) {
  const Type type = decoding.take_type();
  const std::string_view name = decoding.take_any({"add", "min", "max", "and", "or", "xor"});
  const auto make = [name]<class T>() -> Handler {
    if (name == "add") return reduce<T>([](T a, T b) { return a + b; });
    if (name == "min") return reduce<T>([](T a, T b) { return std::min(a, b); });
    if (name == "max") return reduce<T>([](T a, T b) { return std::max(a, b); });
    if (name == "and") return reduce<T>([](T a, T b) { return a & b; });
    if (name == "or") return reduce<T>([](T a, T b) { return a | b; });
    return name == "xor" ? reduce<T>([](T a, T b) { return a ^ b; }) : nullptr;
  };
  if (!type.is_integer()) unsupported("it is not known for this type");
  const Handler handler = type.is_signed() ? make.operator()<int32_t>() : make.operator()<uint32_t>();
  emit_collective(decoding, handler, {decoding.source(1, b32), zero_slot, zero_slot});
}

void converge(Decoding& decoding) {
  if (!decoding.take("sync") || !decoding.take("aligned")) unsupported("it must be .sync.aligned");
  const Handler nothing = [](const Op&, Warp&, Mask) {};
  decoding
      .emit(nothing, {decoding.temporary(b32), decoding.temporary(ptx::pred)},
            {zero_slot, zero_slot, zero_slot, decoding.constant(all_lanes)})
      .flow = Flow::collective;
}

void decode_elect(Decoding& decoding) { emit_collective(decoding, elect, {zero_slot, zero_slot, zero_slot}); }

void decode_active_mask(Decoding& decoding) {
  const Handler handler = [](const Op& op, Warp& warp, Mask lanes) { broadcast(op, warp, lanes, lanes); };
  decoding.apply(handler, decoding.take_type(), {});
}

void decode_barrier(Decoding& decoding) {
  if (decoding.take("warp")) {
    emit_collective(decoding, sync_warp, {zero_slot, zero_slot, zero_slot});
    return;
  }
  if (decoding.take("cluster")) return decode_cluster_barrier(decoding);
  decoding.take("cta");
  const bool aligned = decoding.take("aligned") || decoding.opcode() == "bar";
  BarrierMode mode = decoding.take_any({"sync", "arrive"}) == "arrive" ? barrier_arrive : barrier_sync;
  Slot result = decoding.temporary(ptx::pred);
  Slot votes = zero_slot;
  size_t first = 0;
  size_t end = decoding.operand_count();
  if (decoding.take("red")) {
    const std::string_view reduction = decoding.take_any({"popc", "and", "or"});
    mode = reduction == "popc" ? barrier_count : reduction == "and" ? barrier_all : barrier_any;
    decoding.take_type();
    result = decoding.result(first++, mode == barrier_count ? b32 : ptx::pred);
    votes = decoding.source(--end, ptx::pred);
  }
  const Slot threads = end > first + 1 ? decoding.source(first + 1, b32) : zero_slot;
  Op& op = decoding.emit(nullptr, {result}, {decoding.source(first, b32), threads, votes});
  op.flow = Flow::barrier;
  op.mode = mode;
  op.aligned = aligned;
}

}  // namespace warpsift::emulator
