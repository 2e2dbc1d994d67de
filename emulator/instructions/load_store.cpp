// ld and st.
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

/// Calls `visit` with each address that the lanes touch, or just once if they have one address.
template <class Visit>
void for_each_address(const Targets& targets, Mask lanes, Visit visit) {
  for_each_lane(targets.uniform ? lanes & (0 - lanes) : lanes, [&](int lane) { visit(targets.host[lane]); });
}

void note_load(const Op& op, Warp& warp, Mask lanes, Targets& targets, uint32_t bytes) {
  RaceDetector& races = warp.grid->races;
  if ((op.order & polling) != 0) ++warp.polls;
  if ((op.order & strong) != 0) {
    for_each_address(targets, lanes, [&](uintptr_t flag) { races.ordering.read_flag(warp, flag, op.order); });
    if (targets.shared != 0) races.note_volatile_reads(op, warp, targets, bytes);
  } else if ((targets.watched | targets.early) != 0) {
    races.note_reads(op, warp, targets, bytes);
  }
}

void note_store(const Op& op, Warp& warp, const Targets& targets, void* values, uint32_t bytes) {
  RaceDetector& races = warp.grid->races;
  const bool is_strong = (op.order & strong) != 0;
  // A plain store right after a fence may release a lock.
  if (std::exchange(warp.order.just_fenced, false) || is_strong) {
    for_each_address(targets, targets.watched,
                     [&](uintptr_t flag) { races.ordering.write_flag(warp, flag, op.order); });
  }
  races.note_writes(op, warp, targets, values, bytes, is_strong ? Stamp::strong : Stamp::write);
}

/// Slots: the results, then the address.
template <class T, int count>
void load(const Op& op, Warp& warp, Mask lanes) {
  Targets targets;
  locate(op, warp, lanes, access_of(op, count, count * sizeof(T), false), targets);
  note_load(op, warp, lanes, targets, count * sizeof(T));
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
      for (int i = 0; i < count; ++i) rows[i][lane] = read_as<T>(first + (lane * count + i) * sizeof(T));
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
    note_load(op, warp, lanes, targets, part.bytes);
    for_each_lane(lanes, [&](int lane) {
      std::byte* const to = reinterpret_cast<std::byte*>(values[lane]) + at;
      part.bytes == 1 ? std::memcpy(to, targets.at(lane), 1) : std::memcpy(to, targets.at(lane), sizeof(T));
    });
    at += part.bytes - 1;
  }
  for (int i = 0; i < op.results; ++i)
    write_row<T>(warp, op.slot[i], lanes, [&](int lane) { return values[lane][i]; });
}

/// Loads a kernel argument, at an offset that the decoder has checked.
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
  T values[warp_size][count];
  for (int lane = 0; lane < warp_size; ++lane) {
    for (int i = 0; i < count; ++i) values[lane][i] = static_cast<T>(warp.row<Cell<T>>(op.slot[i])[lane]);
  }
  if (targets.watched != 0) note_store(op, warp, targets, values, sizeof values[0]);
  if (targets.watched == lanes) return;
  if (targets.contiguous) {
    std::memcpy(targets.at(0), values, sizeof values);
  } else {
    for_each_lane(lanes, [&](int lane) { std::memcpy(targets.at(lane), values[lane], sizeof values[0]); });
  }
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
  const uint8_t order = take_memory_order(decoding);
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
  op.order = order;
  set_address(op, address);
}

void decode_store(Decoding& decoding) {
  if (decoding.take("async")) return decode_async_store(decoding);
  const uint8_t order = take_memory_order(decoding);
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
  op.order = order;
  set_address(op, address);
}

}  // namespace warpsift::emulator
