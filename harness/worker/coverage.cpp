#include "harness/worker/coverage.hpp"

#include <cstring>

#include "generators/noise.hpp"

namespace warpsift {
namespace {

// libFuzzer clears and scans this section around every input, so it is kept small.
__attribute__((section("__libfuzzer_extra_counters"), used, aligned(64))) std::array<uint8_t, 1 << 14>
    fuzzer_counters;

/// Once, twice, a few times or often: finer levels would fill the corpus with cases that differ only in size.
std::size_t level_of(uint8_t count) { return count < 3 ? count - 1 : count < 32 ? 2 : 3; }

}  // namespace

void touch_a_counter() { fuzzer_counters[0] = 1; }

std::vector<int64_t> Coverage::publish(std::size_t entry) {
  // Each entry point has the map turned by its own amount, so that two of one op do not hide each other's
  // news.
  const uint64_t turn = noise64(0, entry);
  std::vector<int64_t> news;
  for (std::size_t word = 0; word < all_counters; word += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, &counters_[word], sizeof eight);
    for (std::size_t i = word; eight != 0 && i < word + 8; ++i) {
      if (counters_[i] == 0) continue;
      const std::size_t level = level_of(counters_[i]);
      counters_[i] = 0;
      fuzzer_counters[(i + turn) % fuzzer_counters.size()] = static_cast<uint8_t>(1 + level);
      auto seen = seen_[entry][i * levels + level];
      if (!seen) news.push_back(static_cast<int64_t>(i * levels + level));
      seen = true;
    }
  }
  return news;
}

}  // namespace warpsift
