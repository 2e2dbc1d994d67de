#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>

namespace warpsift {

/// The one source of every decision that a generator makes. RapidCheck backs it, and so do libFuzzer's bytes.
///
/// Both shrink a choice towards 0, so put the plainest option first. Make one choice per statement: the order
/// in which a compiler evaluates a function's arguments is not fixed.
class Choices {
 public:
  virtual ~Choices() = default;

  /// One of 0 to `count` - 1, evenly; `count` is at least 1.
  virtual uint64_t below(uint64_t count) = 0;

  /// One of `low` to `high`, evenly.
  int64_t between(int64_t low, int64_t high);
  /// One of `low` to `high`, with each power of two about as likely as any other.
  int64_t spread(int64_t low, int64_t high);
  /// True once in `count` times.
  bool one_in(uint64_t count) { return below(count) == count - 1; }
  /// An index, each as likely as its weight says.
  int weighted(std::initializer_list<int> weights);
  /// A seed for a value pattern.
  uint64_t seed() { return below(uint64_t{1} << 32); }

  /// One of the options, evenly.
  template <class Range>
  auto pick(const Range& options) {
    return *std::next(std::begin(options), static_cast<std::ptrdiff_t>(below(std::size(options))));
  }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return pick<std::initializer_list<T>>(options);
  }
};

}  // namespace warpsift
