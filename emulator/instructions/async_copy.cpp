// cp.async. A copy is made at once, and the race detector sees its bytes as pending until the wait for it.
#include <algorithm>
#include <cstring>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/memory_order.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/block.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

/// Slots: the shared address, the global address and how many of the `mode` bytes to read; the rest are
/// zeros.
void copy_async(const Op& op, Warp& warp, Mask lanes) {
  RaceDetector& races = warp.grid->races;
  std::array<std::byte, 16 * warp_size> values{};
  const auto value_of = [&](int lane) { return values.data() + size_t{op.mode} * lane; };
  Mask whole = 0;
  for_each_lane(lanes, [&](int lane) {
    const uint64_t address = warp.row<uint64_t>(op.slot[1])[lane];
    const uint32_t bytes = warp.row<uint32_t>(op.slot[2])[lane];
    if (bytes >= op.mode) {
      whole |= Mask{1} << lane;
      return;
    }
    for (uint32_t i = 0; i < bytes; ++i) value_of(lane)[i] = *locate_read(op, warp, lane, address + i, 1);
  });
  if (whole != 0) {
    Targets from;
    locate(op, warp, whole, {op.slot[1], 0, ptx::Space::global, true, op.mode, false}, from);
    races.note_reads(op, warp, from, op.mode);
    for_each_lane(whole, [&](int lane) { std::memcpy(value_of(lane), from.at(lane), op.mode); });
  }

  Targets to;
  locate(op, warp, lanes, access_of(op, 0, op.mode, true), to);
  races.note_writes(op, warp, to, values.data(), op.mode, Stamp::pending);
  for_each_lane(lanes, [&](int lane) { std::memcpy(to.at(lane), value_of(lane), op.mode); });
  for_each_lane(to.watched, [&](int lane) {
    warp.copies.push_back({to.at(lane), op.mode, lane, warp.committed[lane]});
  });
}

void commit_group(const Op& /*op*/, Warp& warp, Mask lanes) {
  for_each_lane(lanes, [&](int lane) { ++warp.committed[lane]; });
}

/// Completes the lanes' copies, except those in their `immediate` latest groups and those in no group.
void wait_for_groups(const Op& op, Warp& warp, Mask lanes) {
  warp.order.snapshot = 0;
  std::erase_if(warp.copies, [&](const PendingCopy& copy) {
    if ((lanes >> copy.lane & 1) == 0 || warp.committed[copy.lane] - copy.group <= op.immediate) return false;
    RaceDetector::complete_copy(warp, copy.to, copy.bytes, warp.grid->races.ordering.now());
    return true;
  });
}

void decode_copy(Decoding& decoding) {
  const size_t policies = decoding.take("L2::cache_hint") ? 1 : 0;
  const uint8_t order = take_memory_order(decoding);
  const Address to = decoding.address(0, decoding.take_space());
  const Address from = decoding.address(1, decoding.take_space());
  const uint64_t bytes = decoding.operand(2).value;
  if ((bytes != 4 && bytes != 8 && bytes != 16) || !from.wide) unsupported("it copies an odd size");

  const Slot source = address_value(decoding, from);
  Slot read_bytes = decoding.constant(bytes);
  if (decoding.operand_count() > 3 + policies) {
    read_bytes = decoding.is_predicate(3)
                     ? decoding.computed(select_handler(ptx::b32), ptx::b32,
                                         {zero_slot, read_bytes, decoding.source(3, ptx::pred)})
                     : decoding.source(3, ptx::b32);
  }
  Op& op = decoding.emit(copy_async, {}, {to.base, source, read_bytes});
  op.mode = static_cast<uint8_t>(bytes);
  op.order = order;
  set_address(op, to);
}

}  // namespace

Slot address_value(Decoding& decoding, const Address& address) {
  const Slot base =
      address.wide ? address.base : decoding.computed(extend_handler(false), ptx::b64, {address.base});
  const uint64_t window = generic_base(address.space);
  const Handler add = vectorised([](uint64_t a, uint64_t offset, uint64_t window) {
    return window != 0 ? ((a + offset) & UINT32_MAX) | window : a + offset;
  });
  return decoding.computed(
      add, ptx::b64,
      {base, decoding.constant(address.offset, ptx::b64), decoding.constant(window, ptx::b64)});
}

void decode_async_copy(Decoding& decoding) {
  if (!decoding.take("async")) unsupported("the instruction is not implemented");
  if (decoding.take("bulk")) return decode_bulk_copy(decoding);
  if (decoding.take("mbarrier")) {
    // The barrier is signalled when the copies are done, which they already are.
    decoding.emit(commit_group, {}, {});
    decoding.emit(wait_for_groups, {}, {});
    return decode_copy_arrival(decoding);
  }
  const std::string_view action = decoding.take_any({"commit_group", "wait_group", "wait_all"});
  if (action.empty()) return decode_copy(decoding);
  if (action != "wait_group") decoding.emit(commit_group, {}, {});
  if (action == "commit_group") return;
  const auto kept = static_cast<int64_t>(action == "wait_group" ? decoding.operand(0).value : 0);
  decoding.emit(wait_for_groups, {}, {}).immediate = kept;
}

}  // namespace warpsift::emulator
