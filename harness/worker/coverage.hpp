#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "harness/search/rare_features.hpp"
#include "harness/search/thresholds.hpp"

namespace warpsift {

/// Gathers what one case reached: the situations that its judge saw, and its kernels' branches and
/// comparisons.
class Coverage {
 public:
  std::span<uint8_t> situations() { return std::span(counters_).first(situation_counters); }
  std::span<uint8_t> branches() { return std::span(counters_).subspan(situation_counters); }

  /// Clears the counters, and returns them and the comparisons as features. These last until the next call.
  std::span<const Feature> take(std::span<const KernelComparison> comparisons = {});

 private:
  static constexpr std::size_t situation_counters = 4096;
  static constexpr std::size_t all_counters = situation_counters + 8192;

  alignas(8) std::array<uint8_t, all_counters> counters_{};
  std::vector<Feature> features_;
};

/// Has libFuzzer count the features towards the input that it is testing.
void show_to_libfuzzer(std::size_t entry, std::span<const Feature> features);

}  // namespace warpsift
