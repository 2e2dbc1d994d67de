// Searches through a long row, shaped so that the compiler vectorises them. A condition is plain scalar code,
// which should use & and |, not && and ||.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#ifdef __AVX2__
#include <immintrin.h>
#endif

/// Marks a function whose loops take much of a large case's time. It is compiled a second time for AVX-512.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_ADDRESS__)
#define WARPSIFT_WIDE_LOOPS [[gnu::flatten, gnu::target_clones("arch=x86-64-v4", "default")]]
#else
#define WARPSIFT_WIDE_LOOPS
#endif

namespace warpsift {

/// How many of 0 to `n` - 1 meet the condition.
template <class Condition>
int count_where(int n, Condition holds) {
  int count = 0;
  for (int i = 0; i < n; ++i) count += holds(i) ? 1 : 0;
  return count;
}

/// The first of 0 to `n` - 1 that meets `suspect`, which is cheap and rarely true, and then `confirmed`.
template <class Suspect, class Confirmed>
std::optional<int> first_where(int n, Suspect suspect, Confirmed confirmed) {
  constexpr int block = 256;
  for (int first = 0; first < n; first += block) {
    const int size = std::min(block, n - first);
    if (count_where(size, [&](int i) { return suspect(first + i); }) == 0) continue;
    for (int i = first; i < first + size; ++i) {
      if (suspect(i) && confirmed(i)) return i;
    }
  }
  return std::nullopt;
}

template <class Condition>
std::optional<int> first_where(int n, Condition holds) {
  return first_where(n, holds, [](int) { return true; });
}

/// One bit for each of 64 bytes, which are all 0 or 0xFF.
inline uint64_t bits_of_flags(const uint8_t* flags) {
#ifdef __AVX2__
  const auto half = [](const uint8_t* first) -> uint64_t {
    return static_cast<uint32_t>(
        _mm256_movemask_epi8(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(first))));
  };
  return half(flags) | half(flags + 32) << 32;
#else
  uint64_t bits = 0;
  for (int i = 0; i < 64; ++i) bits |= uint64_t{flags[i] & 1U} << i;
  return bits;
#endif
}

/// Packs the elements that meet the condition, in order, and counts them. `copy(from, to)` has to <= from.
template <class Condition, class Copy>
int pack_where(int n, Condition holds, Copy copy) {
  constexpr int word = 64;
  constexpr int block = 8 * word;
  alignas(word) std::array<uint8_t, block> flags;
  int count = 0;
  int first = 0;
  while (n - first >= word) {
    const int size = std::min(block, (n - first) / word * word);
    for (int i = 0; i < size; ++i) flags[i] = holds(first + i) ? 0xFF : 0;
    for (int at = 0; at < size; at += word) {
      for (uint64_t wanted = bits_of_flags(&flags[at]); wanted != 0; wanted &= wanted - 1)
        copy(first + at + std::countr_zero(wanted), count++);
    }
    first += size;
  }
  for (; first < n; ++first) {
    const bool wanted = holds(first);
    copy(first, count);  // Overwritten unless wanted; a branch here would be mispredicted half of the time.
    count += wanted ? 1 : 0;
  }
  return count;
}

}  // namespace warpsift
