// Loops over a row, shaped so that the compiler vectorises them. A condition should use & and |, not && and
// ||.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <optional>
#include <span>

namespace warpsift::sampler {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

using Floats = std::span<const float>;

/// A row's length; every token id fits an int.
inline int length(Floats values) { return static_cast<int>(values.size()); }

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

/// Packs the elements that meet the condition, in order, and counts them. `copy(from, to)` has to <= from.
template <class Condition, class Copy>
int pack_where(int n, Condition holds, Copy copy) {
  constexpr int block = 32;
  int count = 0;
  int first = 0;
  for (; first + block <= n; first += block) {
    uint32_t wanted = 0;
    for (int i = 0; i < block; ++i) wanted |= static_cast<uint32_t>(holds(first + i)) << i;
    for (; wanted != 0; wanted &= wanted - 1) copy(first + std::countr_zero(wanted), count++);
  }
  for (; first < n; ++first) {
    const bool wanted = holds(first);
    copy(first, count);  // Overwritten unless wanted; a branch here would be mispredicted half of the time.
    count += wanted ? 1 : 0;
  }
  return count;
}

/// Combines `term(0)` to `term(n - 1)` in no particular order.
template <class T, class Term, class Combine>
T fold(int n, T identity, Term term, Combine combine) {
  constexpr int lanes = 32;
  T result = identity;
  int first = 0;
  if (n >= 2 * lanes) {
    std::array<T, lanes> partial;
    partial.fill(identity);
    for (; first + lanes <= n; first += lanes) {
#pragma GCC unroll 1  // Unrolled first, this loop would no longer be vectorised.
      for (int lane = 0; lane < lanes; ++lane) partial[lane] = combine(partial[lane], term(first + lane));
    }
    result = std::reduce(partial.begin(), partial.end(), identity, combine);
  }
  for (; first < n; ++first) result = combine(result, term(first));
  return result;
}

template <class Term>
double sum_of(int n, Term term) {
  return fold(n, 0.0, term, [](double a, double b) { return a + b; });
}

/// The sum of the first `n` weights that meet the condition.
template <class Condition>
double sum_where(int n, const double* weights, Condition holds) {
  return sum_of(n, [&](int i) {
    return std::bit_cast<double>(std::bit_cast<int64_t>(weights[i]) & -static_cast<int64_t>(holds(i)));
  });
}

template <class Term>
float max_of(int n, Term term) {
  return fold(n, -infinity, term, [](float a, float b) { return a < b ? b : a; });
}

/// Room for a row's values and their weights.
struct Buffer {
  explicit Buffer(std::size_t vocab)
      : values(std::make_unique_for_overwrite<float[]>(vocab)),
        weights(std::make_unique_for_overwrite<double[]>(vocab)) {}

  std::unique_ptr<float[]> values;
  std::unique_ptr<double[]> weights;
};

/// Working memory that the rows of a batch share.
struct Scratch {
  explicit Scratch(std::size_t vocab)
      : candidates(vocab),
        first(vocab),
        second(vocab),
        tokens(std::make_unique_for_overwrite<int[]>(vocab)) {}

  Buffer candidates;
  Buffer first;  ///< This and the next are overwritten by every search of ranking.hpp.
  Buffer second;
  std::unique_ptr<int[]> tokens;
};

}  // namespace warpsift::sampler
