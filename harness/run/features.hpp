#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string_view>

namespace warpsift {

/// Where a judge tells the fuzzer what it saw in a case. A case that shows a new (name, bucket) pair is kept.
class Features {
 public:
  /// Features that nobody listens to.
  Features() = default;
  explicit Features(std::span<uint8_t> counters) : counters_(counters) {}

  /// False when notes are thrown away, so that a judge can skip costly ones.
  bool wanted() const { return !counters_.empty(); }

  /// Notes a situation. Keep the buckets of one name to a few dozen.
  void note(std::string_view name, int64_t bucket = 0);

  /// Notes a count by its magnitude: 0, 1, 2, 3, 4 to 7, 8 to 15 and so on.
  void note_count(std::string_view name, int64_t count) {
    note(name, count < 4 ? count : 1 + static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(count))));
  }

 private:
  std::span<uint8_t> counters_;
};

}  // namespace warpsift
