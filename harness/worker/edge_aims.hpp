#pragma once

#include <chrono>
#include <vector>

#include "harness/shared/aim.hpp"

namespace warpsift {

/// The path edges of one entry point, as places for the fuzzer to aim at. Each gets the same time.
class EdgeAims {
 public:
  /// The first pin of `edge` is the first value past it, and the others are those with which it was found.
  void add(Aim edge) { edges_.push_back({std::move(edge)}); }
  bool empty() const { return edges_.empty(); }

  /// An aim at or beside the edge that has had the least time.
  Aim draw(Choices& choices, const Entry& entry);
  /// Puts time down to the edge that was last drawn.
  void charge(std::chrono::nanoseconds spent) { edges_[last_].spent += spent; }

 private:
  struct Edge {
    Aim aim;
    std::chrono::nanoseconds spent{};
  };

  std::vector<Edge> edges_;
  std::size_t last_ = 0;
};

}  // namespace warpsift
