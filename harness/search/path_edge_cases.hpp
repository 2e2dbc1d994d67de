#pragma once

#include <vector>

#include "harness/search/input.hpp"

namespace warpsift {

/// The path edges of one entry point, as places for the fuzzer to aim at. Each gets the same time.
class PathEdgeCases {
 public:
  /// The first pin of `edge` is the first value past it, and the others are those with which it was found.
  void add(SizeConstraints edge);

  /// The place of the edge that has had the least time, if there is an edge.
  std::optional<std::size_t> least_served() const;
  /// An aim at, beside or beyond an edge.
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
