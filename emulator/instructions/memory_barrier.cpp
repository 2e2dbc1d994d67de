// mbarrier, and the bulk copies and asynchronous stores that signal one. Tensor copies are not implemented.
#include <algorithm>
#include <cstring>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/memory_order.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/cluster.hpp"
#include "emulator/machine/messages.hpp"

namespace warpsift::emulator {
namespace {

/// The 64 bits of an mbarrier, whose layout PTX leaves open.
struct MemoryBarrier {
  int64_t bytes : 22;  ///< The bytes that are expected and have not arrived.
  int64_t awaited : 21;
  uint64_t members : 20;
  uint64_t parity : 1;

  void advance() {
    if (awaited != 0 || bytes != 0) return;
    awaited = members;
    parity ^= 1;
  }
};

/// Locates one lane's access of `bytes` bytes at a generic address.
Targets located(const Op& op, const Warp& warp, int lane, uint64_t address, uint32_t bytes, bool writes) {
  Targets targets;
  locate(op, warp, Mask{1} << lane,
         {zero_slot, static_cast<int64_t>(address), ptx::Space::generic, true, bytes, writes}, targets);
  return targets;
}

MemoryBarrier& barrier_at(const Op& op, const Warp& warp, int lane, int slot) {
  const Targets targets = located(op, warp, lane, warp.row<uint64_t>(op.slot[slot])[lane], 8, true);
  if (targets.shared == 0)
    fail(WARPSIFT_EMULATOR_TRAP, warp, lane, op, "names an mbarrier outside shared memory");
  return *reinterpret_cast<MemoryBarrier*>(targets.at(lane));
}

/// Slots: the barrier and its number of members.
void initialise_barrier(const Op& op, Warp& warp, Mask lanes) {
  for_each_lane(lanes, [&](int lane) {
    const uint32_t members = warp.row<uint32_t>(op.slot[1])[lane];
    barrier_at(op, warp, lane, 0) = {0, members, members, 0};
  });
}

/// Slots: the previous phase, the barrier, the arrivals and the bytes to expect. `mode` is 1 for arrive_drop.
void arrive_at_barrier(const Op& op, Warp& warp, Mask lanes) {
  for_each_lane(lanes, [&](int lane) {
    MemoryBarrier& barrier = barrier_at(op, warp, lane, 1);
    warp.grid->races.ordering.write_flag(warp, reinterpret_cast<uintptr_t>(&barrier), op.order);
    const int32_t arrivals = warp.row<int32_t>(op.slot[2])[lane];
    barrier.bytes += warp.row<int32_t>(op.slot[3])[lane];
    warp.row<uint64_t>(op.slot[0])[lane] = barrier.parity;
    barrier.awaited -= arrivals;
    if (op.mode != 0) barrier.members -= arrivals;
    barrier.advance();
  });
}

/// Slots: whether the phase is over, the barrier and the phase's parity.
void test_barrier(const Op& op, Warp& warp, Mask lanes) {
  Mask over = 0;
  for_each_lane(lanes, [&](int lane) {
    const MemoryBarrier& barrier = barrier_at(op, warp, lane, 1);
    if (barrier.parity == (warp.row<uint32_t>(op.slot[2])[lane] & 1)) return;
    over |= Mask{1} << lane;
    const auto* const address = reinterpret_cast<const std::byte*>(&barrier);
    warp.grid->races.ordering.read_flag(warp, reinterpret_cast<uintptr_t>(address), acquiring);
    std::erase_if(warp.block->bulk_copies, [&](const auto& entry) {
      // From now on the bytes count as older than every access.
      if (entry.first == address) RaceDetector::complete_copy(warp, entry.second.to, entry.second.bytes, 0);
      return entry.first == address;
    });
  });
  warp.set_predicate(op.slot[0], lanes, over);
  if (over != lanes) ++warp.polls;
}

/// Tells the barrier in a slot that a copy has arrived. The bytes stay pending until a thread waits for it.
void land(const Op& op, Warp& warp, int slot, const PendingCopy& copy) {
  MemoryBarrier& barrier = barrier_at(op, warp, copy.lane, slot);
  const auto* const address = reinterpret_cast<const std::byte*>(&barrier);
  warp.grid->races.ordering.write_flag(warp, reinterpret_cast<uintptr_t>(address), releasing);
  warp.block->cluster->owner_of(address).bulk_copies.emplace_back(address, copy);
  barrier.bytes -= copy.bytes;
  barrier.advance();
}

/// Slots: the target, the source, the size and, with `mode`, the barrier.
void copy_bulk(const Op& op, Warp& warp, Mask lanes) {
  constexpr uint32_t unit = 16;
  RaceDetector& races = warp.grid->races;
  for_each_lane(lanes, [&](int lane) {
    const uint32_t bytes = warp.row<uint32_t>(op.slot[2])[lane];
    if (bytes % unit != 0)
      fail(WARPSIFT_EMULATOR_MISALIGNED, warp, lane, op, "copies a size that is not a multiple of 16 bytes");
    const std::byte* first = nullptr;
    for (uint32_t done = 0; done < bytes; done += unit) {
      Targets from = located(op, warp, lane, warp.row<uint64_t>(op.slot[1])[lane] + done, unit, false);
      const Targets to = located(op, warp, lane, warp.row<uint64_t>(op.slot[0])[lane] + done, unit, true);
      races.note_reads(op, warp, from, unit);
      std::array<std::byte, unit> value{};
      std::memcpy(value.data(), from.at(lane), unit);
      if (to.watched != 0)
        races.note_write(op, warp, to, lane, value.data(), unit,
                         op.mode != 0 ? Stamp::pending : Stamp::write);
      std::memcpy(to.at(lane), value.data(), unit);
      if (done == 0) first = to.at(lane);
    }
    warp.order.snapshot = 0;
    if (op.mode != 0 && first != nullptr) land(op, warp, 3, {first, bytes, lane, 0});
  });
}

/// Slots: the target, the barrier and then `mode` words.
void store_async(const Op& op, Warp& warp, Mask lanes) {
  const uint32_t bytes = 4U * op.mode;
  for_each_lane(lanes, [&](int lane) {
    std::array<uint32_t, 4> words{};
    for (int i = 0; i < op.mode; ++i) words[i] = warp.row<uint32_t>(op.slot[2 + i])[lane];
    const Targets to = located(op, warp, lane, warp.row<uint64_t>(op.slot[0])[lane], bytes, true);
    if (to.watched != 0) warp.grid->races.note_write(op, warp, to, lane, words.data(), bytes, Stamp::pending);
    std::memcpy(to.at(lane), words.data(), bytes);
    land(op, warp, 1, {to.at(lane), bytes, lane, 0});
  });
}

}  // namespace

void decode_memory_barrier(Decoding& decoding) {
  const std::string_view action =
      decoding.take_any({"init", "inval", "arrive", "arrive_drop", "test_wait", "try_wait"});
  const bool expects = decoding.take("expect_tx");
  const uint8_t order = take_memory_order(decoding);
  decoding.take("noComplete");
  decoding.take_type();
  const size_t first = action.starts_with("arrive") || action.ends_with("wait") ? 1 : 0;
  const Slot barrier = address_value(decoding, decoding.address(first, decoding.take_space()));
  const auto number = [&] { return decoding.source(first + 1, ptx::b32); };
  if (action == "init") {
    decoding.emit(initialise_barrier, {}, {barrier, number()});
  } else if (action.ends_with("wait")) {
    decoding.take("parity");
    decoding.emit(test_barrier, {decoding.result(0, ptx::pred)}, {barrier, number()});
  } else if (first == 1) {
    const Slot arrivals = !expects && decoding.operand_count() > 2 ? number() : decoding.constant(1);
    Op& op = decoding.emit(arrive_at_barrier, {decoding.result(0, ptx::b64)},
                           {barrier, arrivals, expects ? number() : zero_slot});
    op.order = (order & strong) != 0 ? order & ~block_scoped : releasing;
    op.mode = action == "arrive_drop" ? 1 : 0;
  } else if (expects) {
    decoding.emit(arrive_at_barrier, {decoding.temporary(ptx::b64)}, {barrier, zero_slot, number()});
  } else if (action.empty()) {
    unsupported("its mode is unknown");
  }
}

void decode_copy_arrival(Decoding& decoding) {
  decoding.take("arrive");
  decoding.take_type();
  // Without .noinc, the copies add an arrival and then make it.
  const Slot arrivals = decoding.constant(decoding.take("noinc") ? 1 : 0);
  const Slot barrier = address_value(decoding, decoding.address(0, decoding.take_space()));
  decoding.emit(arrive_at_barrier, {decoding.temporary(ptx::b64)}, {barrier, arrivals, zero_slot}).order =
      releasing;
}

void decode_async_store(Decoding& decoding) {
  if (!decoding.take("mbarrier::complete_tx::bytes")) unsupported("it names no mbarrier");
  take_memory_order(decoding);
  const uint32_t count = take_vector_length(decoding);
  const ptx::Type type = decoding.take_type();
  const ptx::Space space = decoding.take_space();
  if (count * type.bytes() > 16 || type.bits < 32) unsupported("it is not known for this type");
  std::vector<Slot> sources{address_value(decoding, decoding.address(0, space)),
                            address_value(decoding, decoding.address(2, space))};
  for (const ptx::Operand& element : decoding.elements(1, count)) {
    const Slot value = decoding.source(element, type);
    for (uint32_t word = 0; word < type.bits / 32U; ++word)
      sources.push_back(unpack(decoding, value, type, 32, word));
  }
  decoding.emit(store_async, {}, sources).mode = static_cast<uint8_t>(sources.size() - 2);
}

void decode_bulk_copy(Decoding& decoding) {
  if (decoding.take("tensor")) unsupported("copies by a tensor map (TMA) are not implemented");
  if (!decoding.take_any({"commit_group", "wait_group", "prefetch"}).empty())
    return decoding.take_all_starting("");
  decoding.take("L2::cache_hint");
  const Slot to = address_value(decoding, decoding.address(0, decoding.take_space()));
  const Slot from = address_value(decoding, decoding.address(1, decoding.take_space()));
  const bool counts = !decoding.take("bulk_group") && decoding.take("mbarrier::complete_tx::bytes");
  const Slot barrier = counts ? address_value(decoding, decoding.address(3, ptx::Space::shared)) : zero_slot;
  Op& op = decoding.emit(copy_bulk, {}, {to, from, decoding.source(2, ptx::b32), barrier});
  op.mode = counts ? 1 : 0;
  op.order = uncached;
}

}  // namespace warpsift::emulator
