// Sums and maxima over a row, shaped so that the compiler vectorises them, and the working memory for a row.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <memory>
#include <numeric>
#include <span>

#include "model/loops.hpp"

namespace warpsift::sampler {

inline constexpr float infinity = std::numeric_limits<float>::infinity();

using Floats = std::span<const float>;

/// A row's length; every token id fits an int.
inline int length(Floats values) { return static_cast<int>(values.size()); }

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
  Buffer first;  ///< Every search in ranking.hpp overwrites this buffer and the next.
  Buffer second;
  std::unique_ptr<int[]> tokens;
};

}  // namespace warpsift::sampler
