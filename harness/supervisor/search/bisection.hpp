#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "harness/shared/signature.hpp"

namespace warpsift {

/// Finds where the launch signature changes along one size. It asks for one value at a time.
///
/// It climbs the powers of two, and splits each stretch whose ends differ at its roundest number, so that a
/// path chosen by alignment stays the same until the last steps. Such a path is no edge: its change comes
/// again at the next value with the same alignment. Neither is an amount that grows evenly. A grid that stops
/// growing has an edge where it gets its last block.
class Bisection {
 public:
  struct Edge {
    int64_t above;  ///< The first value past it.
    Signature before;
    Signature after;
  };

  /// Searches `first` to `last`, both at least 1.
  Bisection(int64_t first, int64_t last);

  /// The value to run next, or none when the search is over.
  std::optional<int64_t> wanted();
  /// Takes the signature at a value, or none if no case could run there.
  void learn(int64_t value, std::optional<Signature> signature);
  /// Asks for nothing above `value` from now on.
  void cap(int64_t value);

  /// As of the last `wanted`.
  const std::vector<Edge>& edges() const { return edges_; }
  /// The largest value that has run, or 0.
  int64_t highest() const;

 private:
  struct Point {
    std::optional<Signature> signature;
    int runs = 0;
  };

  /// Null if it cannot run, or if it must run first, which then is `wanted_`.
  const Signature* at(int64_t value, int runs = 1);
  void split(int64_t low, int64_t high);
  /// Looks for the edges of grids that grow from `low` to `high` and no further at `beyond`.
  void find_caps(int64_t low, int64_t high, int64_t beyond);
  void judge(int64_t above);

  int64_t first_;
  int64_t last_;
  std::map<int64_t, Point> points_;
  std::optional<int64_t> wanted_;
  std::vector<Edge> edges_;
};

}  // namespace warpsift
