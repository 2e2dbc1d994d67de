#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <source_location>
#include <string_view>

namespace warpsift {

/// The source of every random decision that a generator makes. RapidCheck implements it for `check`, and
/// libFuzzer's input for `fuzz`.
///
/// Both shrink a choice towards 0, so put the plainest option first. Make one choice per statement: the order
/// in which a compiler evaluates a function's arguments is not fixed.
class Choices {
 public:
  /// The line of a generator that makes a choice. The fuzzer uses it to give the same line the same answer
  /// when it mutates a case, although the choices before it may have changed in number.
  struct Site {
    // NOLINTNEXTLINE(google-explicit-constructor): a default argument converts to it.
    Site(std::source_location where)
        : key(reinterpret_cast<uintptr_t>(where.file_name()) * 4096 + where.line()) {}
    uint64_t key;  ///< Valid only within one process.
    bool decides_size = false;
  };
  using Here = std::source_location;

  virtual ~Choices() = default;

  /// Returns one of 0 to `count` - 1, uniformly. `count` is at least 1.
  virtual uint64_t below(uint64_t count) = 0;
  /// The same, for a choice made at `site`. The other form keeps the site of the choice before it.
  uint64_t below_at(uint64_t count, Site site) {
    site_ = site;
    return below(count);
  }
  const Site& site() const { return site_; }

  /// Called for each size that a generator draws, with its upper bound. The size may exceed that bound if the
  /// contract's limit demands it.
  virtual void note_size(std::string_view /*name*/, int64_t /*size*/, int64_t /*most*/) {}

  /// Returns one of `low` to `high`, uniformly.
  int64_t between(int64_t low, int64_t high, Site site = Here::current());
  /// Returns one of `low` to `high`, about log-uniformly.
  int64_t spread(int64_t low, int64_t high, Site site = Here::current());
  /// True once in `count` times.
  bool one_in(uint64_t count, Site site = Here::current()) { return below_at(count, site) == count - 1; }
  /// An index, each as likely as its weight says.
  int weighted(std::initializer_list<int> weights, Site site = Here::current());
  /// A seed for a value pattern.
  uint64_t seed(Site site = Here::current()) { return below_at(uint64_t{1} << 32, site); }

  /// Returns one of the options, uniformly.
  template <class Range>
  auto pick(const Range& options, Site site = Here::current()) {
    return *std::next(std::begin(options), static_cast<std::ptrdiff_t>(below_at(std::size(options), site)));
  }
  template <class T>
  T pick(std::initializer_list<T> options, Site site = Here::current()) {
    return pick<std::initializer_list<T>>(options, site);
  }

 private:
  Site site_ = Here::current();
};

}  // namespace warpsift
