#include "harness/search/path_edge_cases.hpp"

#include <algorithm>

namespace warpsift {
namespace {

/// Draws a value near an edge. `edge` holds the first value past it.
PinnedSize near(PinnedSize edge, Choices& choices, const Entry& entry) {
  const int64_t step = entry.contract.limit(entry.op->spec.sizes[edge.size]).multiple_of;
  int64_t steps = edge.value / step;
  // An edge at the end of the first tile recurs at the end of each further tile.
  if (choices.one_in(4)) steps += (steps - 1) * choices.between(1, 3);
  // The kinds are: either side of the edge itself, each remainder of a vector's width, each remainder of a
  // warp or a small tile, and any size beyond the edge.
  const int kind = choices.weighted({3, 2, 2, 1, 1, 2});
  steps += kind == 0   ? 0
           : kind == 1 ? -1
           : kind == 2 ? choices.between(-8, 8)
           : kind == 3 ? choices.between(-64, 64)
           : kind == 4 ? choices.between(0, steps)
                       : choices.spread(steps / 64, steps);
  return {edge.size, std::max<int64_t>(1, steps) * step};
}

}  // namespace

void PathEdgeCases::add(SizeConstraints edge) {
  // An edge at a small size is ignored, since random cases fall on both sides of it all the time.
  constexpr int64_t least_rare_size = 17;
  if (std::ranges::max(edge.pins, {}, &PinnedSize::value).value >= least_rare_size)
    edges_.push_back({std::move(edge)});
}

std::optional<std::size_t> PathEdgeCases::least_served() const {
  if (edges_.empty()) return std::nullopt;
  return std::ranges::min_element(edges_, {}, &Edge::spent) - edges_.begin();
}

SizeConstraints PathEdgeCases::draw(std::size_t place, Choices& choices, const Entry& entry) const {
  SizeConstraints constraints = edges_[place].constraints;
  constraints.style.reset();
  constraints.pins[0] = near(constraints.pins[0], choices, entry);
  if (choices.one_in(4)) constraints.pins.resize(1);

  // Some bugs need two sizes past an edge each.
  const PinnedSize other_edge = edges_[choices.below(edges_.size())].constraints.pins[0];
  if (other_edge.size != constraints.pins[0].size && choices.one_in(2))
    constraints.pins = {constraints.pins[0], near(other_edge, choices, entry)};

  // The budget goes to the other sizes, and a size that is drawn after the pinned one gets only what that
  // leaves. An edge begins with cheap cases, and its budgets grow with the number of turns that it has had.
  const int64_t growth = std::min<int64_t>(edges_[place].turns * 2, 2048);
  constraints.budget = growth < 16 || choices.one_in(2)
                           ? choices.pick({16, 128, 1024})
                           : constraints.pins[0].value * choices.spread(2, choices.one_in(3) ? growth : 16);

  // An edge that depends on the dtype depends on the dtype's width, so another dtype of that width will do.
  const std::vector<DType>& dtypes = entry.contract.dtypes;
  const std::size_t other = choices.below(dtypes.size());
  if (constraints.dtype &&
      (size_of(dtypes[other]) == size_of(dtypes[*constraints.dtype]) || choices.one_in(2)))
    constraints.dtype = other;
  return constraints;
}

}  // namespace warpsift
