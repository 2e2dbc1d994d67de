// Records what kernels compare, so that a fuzzer can learn their thresholds.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "emulator/control.h"
#include "emulator/machine/block.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {

/// One record for each comparing op that has run since `clear`.
class ComparisonLog {
 public:
  void clear() {
    records_.clear();
    progress_.clear();
  }
  const std::vector<warpsift_emulator_comparison>& records() const { return records_; }

  /// Notes the operands of an op, which are in its slots 1 and 2.
  template <class T>
  void note(const Op& op, const Warp& warp, Mask lanes) {
    // The op's hint is its place in the log, unless that is left over from before `clear`.
    if ((op.hint >= progress_.size() || progress_[op.hint].op != &op) && !add(op, warp.grid->program)) return;
    warpsift_emulator_comparison& record = records_[op.hint];
    if (record.orders != all_orders)
      update(record, {warp, op.slot[1]}, detail::Reader<T>(warp, op.slot[2]), lanes);
  }

  /// Notes a comparison that the device makes once, such as of a launch's shape with the device's limits.
  void note(uint64_t site, int64_t left, int64_t right);

 private:
  static constexpr uint8_t all_orders =
      WARPSIFT_EMULATOR_LESS | WARPSIFT_EMULATOR_EQUAL | WARPSIFT_EMULATOR_GREATER;

  struct Progress {
    const Op* op;
    uint64_t least_distance = UINT64_MAX;
  };

  /// Starts an op's record, and returns false if the log is full.
  bool add(const Op& op, const Program& program);

  template <class T>
  [[gnu::noinline]] void update(warpsift_emulator_comparison& record, detail::Reader<T> left,
                                detail::Reader<T> right, Mask lanes) {
    const auto in_some_lane = [&](auto holds) {
      Mask result = 0;
      for (int lane = 0; lane < warp_size; ++lane) result |= lane_bits<Mask>[lane] & (0 - Mask{holds(lane)});
      return result & lanes;
    };
    if (in_some_lane([&](int lane) { return left[lane] < right[lane]; }))
      record.orders |= WARPSIFT_EMULATOR_LESS;
    if (in_some_lane([&](int lane) { return left[lane] == right[lane]; }))
      record.orders |= WARPSIFT_EMULATOR_EQUAL;
    if (in_some_lane([&](int lane) { return left[lane] > right[lane]; }))
      record.orders |= WARPSIFT_EMULATOR_GREATER;
    if constexpr (std::is_integral_v<T>) {
      if ((record.orders & WARPSIFT_EMULATOR_EQUAL) != 0) return;
      using Distance = std::make_unsigned_t<Cell<T>>;
      const auto distance = [&](int lane) -> Distance {
        return Distance(std::max(left[lane], right[lane])) - Distance(std::min(left[lane], right[lane]));
      };
      // An inactive lane counts as having the greatest possible distance.
      Distance least = std::numeric_limits<Distance>::max();
      for (int lane = 0; lane < warp_size; ++lane)
        least =
            std::min<Distance>(least, distance(lane) | (0 - Distance{(lanes & lane_bits<Mask>[lane]) == 0}));
      uint64_t& so_far = progress_[&record - records_.data()].least_distance;
      if (least >= so_far) return;
      so_far = least;
      const Mask closest = in_some_lane([&](int each) { return distance(each) == least; });
      const int lane = first_lane(closest);
      record.uniform = closest == lanes;
      record.left = static_cast<int64_t>(left[lane]);
      record.right = static_cast<int64_t>(right[lane]);
    }
  }

  std::vector<warpsift_emulator_comparison> records_;
  std::vector<Progress> progress_;  // One for each record.
};

/// Like `vectorised`, for a function that compares two operands of type T. It also logs the comparison.
template <class T, class F>
constexpr Handler comparing(F /*function*/) {
  return [](const Op& op, Warp& warp, Mask lanes) {
    if (ComparisonLog* const log = warp.grid->settings.comparisons) log->note<T>(op, warp, lanes);
    constexpr Handler compute = vectorised(F{});
    compute(op, warp, lanes);
  };
}

}  // namespace warpsift::emulator
