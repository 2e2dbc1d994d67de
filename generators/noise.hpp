// The integer noise under every value pattern. Saved cases depend on these bits: they never change.
#pragma once

#include <cstdint>

#include "generators/choices.hpp"

namespace warpsift {

/// The `index`th 64-bit value of the stream `seed` (SplitMix64). Also derives one seed from another.
constexpr uint64_t noise64(uint64_t seed, uint64_t index) {
  uint64_t x = seed + (index + 1) * 0x9E3779B97F4A7C15ULL;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31);
}

/// The `index`th 32-bit value of the stream `key`, which should come from noise64. A loop over it vectorises.
constexpr uint32_t noise32(uint64_t key, uint32_t index) {
  uint32_t x = index * 0x9E3779B9U + static_cast<uint32_t>(key);
  x = (x ^ (x >> 16)) * 0x85EBCA6BU + static_cast<uint32_t>(key >> 32);
  x = (x ^ (x >> 13)) * 0xC2B2AE35U;
  return x ^ (x >> 16);
}

/// Choices that a seed alone decides.
class SeededChoices final : public Choices {
 public:
  explicit SeededChoices(uint64_t seed) : seed_(seed) {}
  uint64_t below(uint64_t count) override { return noise64(seed_, drawn_++) % count; }

 private:
  uint64_t seed_;
  uint64_t drawn_ = 0;
};

}  // namespace warpsift
