#pragma once

#include <vector>

#include "harness/search/input.hpp"

namespace warpsift {

/// Draws cases around the path edges of one entry point. Each edge gets the same time.
class PathEdgeCases {
 public:
  /// The first pinned size of `edge` is the first value past it. The others are the sizes with which it was
  /// found.
  void add(SizeConstraints edge);

  /// The index of the edge that has had the least time, if there is an edge.
  std::optional<std::size_t> least_served() const;
  /// Constraints for a case at, beside or beyond an edge.
  SizeConstraints draw(std::size_t place, Choices& choices, const Entry& entry) const;
  void charge(std::size_t place, Cost cost) {
    edges_[place].spent += cost;
    ++edges_[place].turns;
  }

 private:
  struct Edge {
    SizeConstraints constraints;
    Cost spent{};
    int64_t turns = 0;
  };

  std::vector<Edge> edges_;
};

}  // namespace warpsift
