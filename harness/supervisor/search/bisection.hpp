#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "harness/shared/signature.hpp"

namespace warpsift {

/// Finds the values of one size at which the launch signature changes. The caller runs one value at a time.
///
/// The search climbs the powers of two. It splits each interval whose ends differ at the number with the most
/// trailing zeros, so that a code path that depends on alignment stays the same until the last steps. A
/// change of alignment is not an edge, because it recurs at the next value with the same alignment. Nor is an
/// amount that grows evenly with the size. A grid that stops growing has an edge where it gets its last
/// block.
class Bisection {
 public:
  struct Edge {
    int64_t above;  ///< The first value past the edge.
    Signature before;
    Signature after;
  };

  /// Searches `first` to `last`, both at least 1.
  Bisection(int64_t first, int64_t last);

  /// The value to run next, or none when the search is over.
  std::optional<int64_t> wanted();
  /// Records the signature at a value. It is empty if no case could run there.
  void learn(int64_t value, std::optional<Signature> signature);
  /// Asks for nothing above `value` from now on.
  void cap(int64_t value);

  /// The edges that were known at the last call of `wanted`.
  const std::vector<Edge>& edges() const { return edges_; }
  /// The largest value that has run, or 0.
  int64_t highest() const;

 private:
  struct Point {
    std::optional<Signature> signature;
    int runs = 0;
  };

  /// The signature at a value that has run `runs` times. It is null if the value cannot run, or if it has yet
  /// to run, in which case it becomes `wanted_`.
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
