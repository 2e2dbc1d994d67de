#pragma once

#include <cstdint>
#include <utility>

namespace warpsift::emulator {

/// SplitMix64. The standard shuffles differ between libraries, and a seed must mean one schedule everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t operator()() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  /// A number in [0, limit).
  uint32_t below(uint32_t limit) { return static_cast<uint32_t>((((*this)() >> 32) * limit) >> 32); }

  template <class Range>
  void shuffle(Range& range) {
    for (auto count = static_cast<uint32_t>(range.size()); count > 1; --count) {
      std::swap(range[count - 1], range[below(count)]);
    }
  }

 private:
  uint64_t state_;
};

}  // namespace warpsift::emulator
