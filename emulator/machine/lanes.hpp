// Makes a Handler from a function of one lane's values. The function's signature gives the operands' types:
// its result is slot 0, its parameters are the next slots, and bool stands for a predicate.
#pragma once

#include <type_traits>
#include <utility>

#include "emulator/machine/warp.hpp"

namespace warpsift::emulator {

/// 1 << lane. A table, because loops over it vectorise.
template <class T>
inline constexpr std::array<T, warp_size> lane_bits = [] {
  std::array<T, warp_size> bits{};
  for (int lane = 0; lane < warp_size; ++lane) bits[lane] = T{1} << lane;
  return bits;
}();

/// What a row holds for a T. Narrow integers are extended to 32 bits when written and truncated when read.
template <class T>
using Cell =
    std::conditional_t<(sizeof(T) < 4), std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>, T>;

/// Copies some lanes of a row of 4-byte or 8-byte cells.
void blend_32(void* to, const void* from, Mask lanes);
void blend_64(void* to, const void* from, Mask lanes);

/// Sets the lanes of a row to `value(lane)`, which is evaluated for all 32 so that the loop vectorises.
template <class T, class Value>
[[gnu::always_inline]] inline void write_row(Warp& warp, Slot slot, Mask lanes, Value value) {
  if constexpr (std::is_same_v<T, bool>) {
    Mask result = 0;
    for (int lane = 0; lane < warp_size; ++lane) result |= lane_bits<Mask>[lane] & (0 - Mask{value(lane)});
    warp.set_predicate(slot, lanes, result);
  } else {
    alignas(64) Cell<T> staged[warp_size];
    const bool whole = lanes == warp.live;
    Cell<T>* const row = warp.row<Cell<T>>(slot);
    Cell<T>* const out = whole ? row : staged;
    // Rows are either the same or disjoint.
#pragma GCC ivdep
    for (int lane = 0; lane < warp_size; ++lane) out[lane] = value(lane);
    if (!whole) (sizeof(Cell<T>) == 4 ? blend_32 : blend_64)(row, staged, lanes);
  }
}

namespace detail {

template <class T>
struct Reader {
  Reader(const Warp& warp, Slot slot) : row(warp.row<Cell<T>>(slot)) {}
  T operator[](int lane) const { return static_cast<T>(row[lane]); }
  const Cell<T>* row;
};

template <>
struct Reader<bool> {
  Reader(const Warp& warp, Slot slot) : mask(warp.predicate(slot)) {}
  bool operator[](int lane) const { return (mask & lane_bits<Mask>[lane]) != 0; }
  Mask mask;
};

template <class F, class Result, class... Sources, size_t... index>
constexpr Handler all_at_once(Result (F::*)(Sources...) const, std::index_sequence<index...>) {
  return [](const Op& op, Warp& warp, Mask lanes) {
    [&](Reader<Sources>... sources) {
      write_row<Result>(warp, op.slot[0], lanes, [=](int lane) { return F{}(sources[lane]...); });
    }(Reader<Sources>(warp, op.slot[1 + index])...);
  };
}

template <class F, class Result, class... Sources, size_t... index>
constexpr Handler one_by_one(Result (F::*)(Sources...) const, std::index_sequence<index...>) {
  return [](const Op& op, Warp& warp, Mask lanes) {
    for_each_lane(lanes, [&](int lane) {
      const Result result = F{}(Reader<Sources>(warp, op.slot[1 + index])[lane]...);
      if constexpr (std::is_same_v<Result, bool>) {
        warp.set_predicate(op.slot[0], Mask{1} << lane, result ? all_lanes : 0);
      } else {
        warp.row<Cell<Result>>(op.slot[0])[lane] = result;
      }
    });
  };
}

template <class F, class Result, class... Sources>
constexpr auto source_indices(Result (F::*)(Sources...) const) {
  return std::index_sequence_for<Sources...>{};
}

}  // namespace detail

/// Makes a handler from a cheap lambda that is safe on any bits, since it also runs for inactive lanes.
template <class F>
constexpr Handler vectorised(F /*function*/) {
  return detail::all_at_once(&F::operator(), detail::source_indices(&F::operator()));
}

/// Makes a handler from a lambda that is slow or does not vectorise. It runs only for the active lanes.
template <class F>
constexpr Handler lane_by_lane(F /*function*/) {
  return detail::one_by_one(&F::operator(), detail::source_indices(&F::operator()));
}

}  // namespace warpsift::emulator
