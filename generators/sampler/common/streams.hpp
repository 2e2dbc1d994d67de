// The random number generators that samplers commonly use, as far as is needed to choose their seeds.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace warpsift::sampler {

/// Four words of Philox4x32-10 (Salmon and others, 2011). cuRAND gives them as draws 4 * block to
/// 4 * block + 3 of a subsequence. Triton's `tl.rand(seed, block)` uses the first, of subsequence 0.
constexpr std::array<uint32_t, 4> philox(uint32_t seed, uint32_t subsequence, uint32_t block) {
  uint32_t a = block;
  uint32_t b = 0;
  uint32_t c = subsequence;
  uint32_t d = 0;
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t left = uint64_t{0xD2511F53} * a;
    const uint64_t right = uint64_t{0xCD9E8D57} * c;
    a = static_cast<uint32_t>(right >> 32) ^ b ^ (seed + round * 0x9E3779B9);
    b = static_cast<uint32_t>(right);
    c = static_cast<uint32_t>(left >> 32) ^ d ^ (round * 0xBB67AE85);
    d = static_cast<uint32_t>(left);
  }
  return {a, b, c, d};
}

/// A word whose top 24 bits give a uniform of 0.
constexpr bool is_low(uint32_t word) { return word < 1 << 8; }
/// A word whose top 24 bits give the last uniform under 1, and which `curand_uniform` rounds to 1.
constexpr bool is_high(uint32_t word) { return ~word < 1 << 7; }
/// A word that gives a half. Triton folds the range there, and gets its last uniform under 1.
constexpr bool is_middle(uint32_t word) { return word - 0x7FFFFFC0 < 1 << 7; }

/// The seed for which MurmurHash3 of four words gives `hash`. The words are the seed's low and high half, a
/// position and a token. Every step of that hash can be undone, so no search is needed.
constexpr uint32_t murmur3_seed(uint32_t hash, uint32_t position, uint32_t token) {
  // Newton's method doubles the correct bits of the inverse modulo 2^32 in each step.
  const auto divided = [](uint32_t value, uint32_t odd) {
    uint32_t inverse = odd;
    for (int step = 0; step < 4; ++step) inverse *= 2 - odd * inverse;
    return value * inverse;
  };
  const auto unmixed = [&](uint32_t state) { return std::rotr(divided(state - 0xE6546B64, 5), 13); };
  hash = divided(hash ^ hash >> 16, 0xC2B2AE35);
  hash = divided(hash ^ hash >> 13 ^ hash >> 26, 0x85EBCA6B);
  hash ^= hash >> 16 ^ 16;
  for (const uint32_t word : {token, position, uint32_t{0}})
    hash = unmixed(hash) ^ std::rotl(word * 0xCC9E2D51, 15) * 0x1B873593;
  return divided(std::rotr(divided(unmixed(hash), 0x1B873593), 15), 0xCC9E2D51);
}

}  // namespace warpsift::sampler
