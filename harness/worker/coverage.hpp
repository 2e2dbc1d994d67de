#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>
#include <vector>

namespace warpsift {

/// What one case reached: the judge's features and the kernel's branches.
class Coverage {
 public:
  explicit Coverage(std::size_t entries) : seen_(entries) {}

  std::span<uint8_t> features() { return std::span(counters_).first(feature_counters); }
  std::span<uint8_t> branches() { return std::span(counters_).subspan(feature_counters); }

  /// Shows the case's counters to libFuzzer and clears them. Returns what the entry point had not reached
  /// before.
  std::vector<int64_t> publish(std::size_t entry);
  /// Clears them unseen.
  void discard() { counters_.fill(0); }

 private:
  static constexpr std::size_t feature_counters = 4096;
  static constexpr std::size_t all_counters = feature_counters + 8192;
  static constexpr std::size_t levels = 4;

  alignas(8) std::array<uint8_t, all_counters> counters_{};
  std::vector<std::bitset<all_counters * levels>> seen_;
};

/// libFuzzer gives up if its first inputs touch no counter.
void touch_a_counter();

}  // namespace warpsift
