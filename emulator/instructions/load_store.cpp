// ld, st and cp.async.
#include <cstring>

#include "emulator/instructions/catalogue.hpp"
#include "emulator/instructions/memory_order.hpp"
#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/access.hpp"
#include "emulator/machine/block.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Type;

template <class T>
T read_as(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

void note_load(const Op& op, Warp& warp, const Targets& targets, uint32_t bytes) {
  if (op.mode == strong_order) ++warp.polls;
  if (op.mode == weak_order && targets.shared != 0) note_reads(op, warp, targets, bytes);
}

/// Slots: the results, then the address.
template <class T, int count>
void load(const Op& op, Warp& warp, Mask lanes) {
  Targets targets;
  locate(op, warp, lanes, access_of(op, count, count * sizeof(T), false), targets);
  note_load(op, warp, targets, count * sizeof(T));
  Cell<T>* rows[count];
  for (int i = 0; i < count; ++i) rows[i] = warp.row<Cell<T>>(op.slot[i]);
  const std::byte* const first = targets.at(first_lane(lanes));
  if (targets.uniform) {
    for (int i = 0; i < count; ++i) {
      const T value = read_as<T>(first + i * sizeof(T));
      write_row<T>(warp, op.slot[i], lanes, [=](int) { return value; });
    }
  } else if (targets.contiguous) {
#pragma GCC ivdep
    for (int lane = 0; lane < warp_size; ++lane) {
      for (int i = 0; i < count; ++i) rows[i][lane] = reinterpret_cast<const T*>(first)[lane * count + i];
    }
  } else {
    for_each_lane(lanes, [&](int lane) {
      for (int i = 0; i < count; ++i) rows[i][lane] = read_as<T>(targets.at(lane) + i * sizeof(T));
    });
  }
}

/// nvcc may widen three loads to one aligned vector, which on a GPU cannot fault. The bytes that it added may
/// lie outside the array or belong to another thread, so they are not read. Slots: the results, the address
/// and a bit for each byte that is used.
template <class T>
void load_used_bytes(const Op& op, Warp& warp, Mask lanes) {
  const Access whole = access_of(op, op.results, op.results * sizeof(T), false);
  check_alignment(op, warp, lanes, whole);
  const uint32_t used = *warp.row<uint32_t>(op.slot[op.results + 1]);
  T values[warp_size][4] = {};
  for (uint32_t at = 0; at < whole.bytes; ++at) {
    if ((used >> at & 1) == 0) continue;
    Access part = whole;
    part.offset += at;
    part.bytes = at % sizeof(T) == 0 && std::countr_one(used >> at) >= int{sizeof(T)} ? sizeof(T) : 1;
    Targets targets;
    locate(op, warp, lanes, part, targets);
    note_load(op, warp, targets, part.bytes);
    for_each_lane(lanes, [&](int lane) {
      std::byte* const to = reinterpret_cast<std::byte*>(values[lane]) + at;
      part.bytes == 1 ? std::memcpy(to, targets.at(lane), 1) : std::memcpy(to, targets.at(lane), sizeof(T));
    });
    at += part.bytes - 1;
  }
  for (int i = 0; i < op.results; ++i)
    write_row<T>(warp, op.slot[i], lanes, [&](int lane) { return values[lane][i]; });
}

/// A kernel argument at an offset that the decoder has checked.
template <class T>
void load_argument(const Op& op, Warp& warp, Mask lanes) {
  const T value = read_as<T>(warp.grid->launch.arguments.data() + op.immediate);
  write_row<T>(warp, op.slot[0], lanes, [=](int) { return value; });
}

/// Slots: the values, then the address.
template <class T, int count>
void store(const Op& op, Warp& warp, Mask lanes) {
  Targets targets;
  locate(op, warp, lanes, access_of(op, count, count * sizeof(T), true), targets);
  if (op.mode == release_order) warp.block->races.publish(warp.index);
  T values[warp_size][count];
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int i = 0; i < count; ++i) values[lane][i] = static_cast<T>(warp.row<Cell<T>>(op.slot[i])[lane]);
  }
  if (op.mode == weak_order && targets.shared != 0) note_writes(op, warp, targets, values, sizeof values[0]);
  if (targets.contiguous) {
    std::memcpy(targets.at(0), values, sizeof values);
  } else {
    for_each_lane(lanes, [&](int lane) { std::memcpy(targets.at(lane), values[lane], sizeof values[0]); });
  }
}

/// Slots: the shared address, the global address and how many of the `mode` bytes to read; the rest are
/// zeros. The copy is done at once, so waiting for it is a no-op.
void copy_async(const Op& op, Warp& warp, Mask lanes) {
  Targets to;
  locate(op, warp, lanes, access_of(op, 0, op.mode, true), to);
  std::array<std::byte, 16 * warp_size> values{};
  for_each_lane(lanes, [&](int lane) {
    std::byte* const value = values.data() + lane * op.mode;
    const uint64_t address = warp.row<uint64_t>(op.slot[1])[lane];
    const uint32_t bytes = warp.row<uint32_t>(op.slot[2])[lane];
    if (bytes >= op.mode) {
      std::memcpy(value, locate_read(op, warp, lane, address, op.mode), op.mode);
    } else {
      for (uint32_t i = 0; i < bytes; ++i) value[i] = *locate_read(op, warp, lane, address + i, 1);
    }
  });
  note_writes(op, warp, to, values.data(), op.mode);
  for_each_lane(lanes, [&](int lane) { std::memcpy(to.at(lane), values.data() + lane * op.mode, op.mode); });
}

/// Returns `make.operator()<T>()` for the T that moves one element of `type`.
template <class Make>
Handler for_element(Type type, Make make) {
  if (type.bits == 8)
    return type.is_signed() ? make.template operator()<int8_t>() : make.template operator()<uint8_t>();
  if (type.bits == 16)
    return type.is_signed() ? make.template operator()<int16_t>() : make.template operator()<uint16_t>();
  if (type.bits != 32 && type.bits != 64) unsupported("it is not known for this type");
  return for_word(type, make);
}

uint32_t take_element_count(Decoding& decoding) {
  const uint32_t count = take_vector_length(decoding);
  if (count > 4) unsupported("vectors of eight need a newer GPU than the emulated one");
  return count;
}

}  // namespace

void decode_load(Decoding& decoding) {
  const MemoryOrder order = take_memory_order(decoding);
  const uint32_t count = take_element_count(decoding);
  const Type type = decoding.take_type();
  const Address address = decoding.address(1, decoding.take_space());
  std::vector<Slot> results;
  for (const ptx::Operand& element : decoding.elements(0, count))
    results.push_back(decoding.result(element, type));

  const int64_t spare = int64_t{decoding.program().parameter_bytes} - int64_t{count} * type.bytes();
  if (address.space == ptx::Space::param && address.base == zero_slot && address.offset >= 0 &&
      address.offset <= spare) {
    const Handler handler = for_element(type, []<class T>() { return load_argument<T>; });
    for (uint32_t i = 0; i < count; ++i) {
      decoding.compute(handler, results[i], {}).immediate = address.offset + int64_t{i} * type.bytes();
    }
    return;
  }
  const bool widened = std::countr_one(decoding.used_bytes()) < static_cast<int>(count * type.bytes());
  const Handler handler = for_element(type, [=]<class T>() -> Handler {
    if (widened) return load_used_bytes<T>;
    return count == 1 ? load<T, 1> : count == 2 ? load<T, 2> : load<T, 4>;
  });
  Op& op =
      decoding.emit(handler, results, std::array{address.base, decoding.constant(decoding.used_bytes())});
  op.loads = true;
  op.mode = order;
  aim(op, address);
}

void decode_store(Decoding& decoding) {
  const MemoryOrder order = take_memory_order(decoding);
  const uint32_t count = take_element_count(decoding);
  const Type type = decoding.take_type();
  const Address address = decoding.address(0, decoding.take_space());
  std::vector<Slot> sources;
  for (const ptx::Operand& element : decoding.elements(1, count))
    sources.push_back(decoding.source(element, type));
  sources.push_back(address.base);

  const Handler handler = for_element(type, [count]<class T>() {
    using Bits = std::make_unsigned_t<T>;
    return count == 1 ? store<Bits, 1> : count == 2 ? store<Bits, 2> : store<Bits, 4>;
  });
  Op& op = decoding.emit(handler, {}, sources);
  op.mode = order;
  aim(op, address);
}

void decode_async_copy(Decoding& decoding) {
  if (!decoding.take("async") || decoding.take("bulk") || decoding.take("mbarrier")) {
    unsupported("only the plain cp.async is implemented");
  }
  if (!decoding.take_any({"commit_group", "wait_group", "wait_all"}).empty()) return;
  const size_t policies = decoding.take("L2::cache_hint") ? 1 : 0;
  take_memory_order(decoding);
  const Address to = decoding.address(0, decoding.take_space());
  const Address from = decoding.address(1, decoding.take_space());
  const uint64_t bytes = decoding.operand(2).value;
  if ((bytes != 4 && bytes != 8 && bytes != 16) || !from.wide) unsupported("it copies an odd size");

  const Handler add = vectorised([](uint64_t a, uint64_t b) { return a + b; });
  const Slot source = decoding.computed(add, ptx::b64, {from.base, decoding.constant(from.offset, ptx::b64)});
  Slot read_bytes = decoding.constant(bytes);
  if (decoding.operand_count() > 3 + policies) {
    read_bytes = decoding.is_predicate(3)
                     ? decoding.computed(select_handler(ptx::b32), ptx::b32,
                                         {zero_slot, read_bytes, decoding.source(3, ptx::pred)})
                     : decoding.source(3, ptx::b32);
  }
  Op& op = decoding.emit(copy_async, {}, {to.base, source, read_bytes});
  op.mode = static_cast<uint8_t>(bytes);
  aim(op, to);
}

}  // namespace warpsift::emulator
