#include "harness/worker/coverage.hpp"

#include <cstring>

#include "generators/noise.hpp"

namespace warpsift {
namespace {

// libFuzzer clears and scans this section around every input, so it is kept small.
__attribute__((section("__libfuzzer_extra_counters"), used, aligned(64))) std::array<uint8_t, 1 << 14>
    fuzzer_counters;

constexpr std::size_t levels = 4;

/// Buckets a count as once, twice, a few times or often. Finer levels would fill the corpus with cases that
/// differ only in size.
std::size_t level_of(uint8_t count) { return count < 3 ? count - 1 : count < 32 ? 2 : 3; }

}  // namespace

std::span<const Feature> Coverage::take(std::span<const KernelComparison> comparisons) {
  features_.clear();
  for (std::size_t word = 0; word < all_counters; word += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, &counters_[word], sizeof eight);
    for (std::size_t i = word; eight != 0 && i < word + 8; ++i) {
      if (counters_[i] != 0) features_.push_back(static_cast<Feature>(i * levels + level_of(counters_[i])));
      counters_[i] = 0;
    }
  }
  // A comparison's feature is the whole set of its outcomes, since a missing one matters too. For example, an
  // index that never reached its bound means that the last tile was full.
  for (const KernelComparison& comparison : comparisons)
    features_.push_back(static_cast<Feature>(noise64(comparison.site, comparison.orders) >> 16));
  return features_;
}

void show_to_libfuzzer(std::size_t entry, std::span<const Feature> features) {
  // Each entry point rotates the counters by its own amount, so that two entry points of one op do not hide
  // each other's new coverage.
  const uint64_t rotation = noise64(0, entry);
  for (const Feature feature : features) {
    const auto bits = static_cast<uint64_t>(feature);
    fuzzer_counters[(bits / levels + rotation) % fuzzer_counters.size()] =
        static_cast<uint8_t>(1 + bits % levels);
  }
}

}  // namespace warpsift
