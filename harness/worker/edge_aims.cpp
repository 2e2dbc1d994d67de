#include "harness/worker/edge_aims.hpp"

#include <algorithm>

namespace warpsift {

Aim EdgeAims::draw(Choices& choices, const Entry& entry) {
  last_ = std::ranges::min_element(edges_, {}, &Edge::spent) - edges_.begin();
  Aim aim = edges_[last_].aim;
  aim.style.reset();

  // Both sides of the edge itself, then each remainder of a vector, then each of a warp or a small tile.
  const int kind = choices.weighted({3, 2, 2, 1});
  const int64_t steps = kind == 0   ? 0
                        : kind == 1 ? -1
                        : kind == 2 ? choices.between(-8, 8)
                                    : choices.between(-64, 64);
  Pin& pin = aim.pins[0];
  pin.value += steps * entry.contract.limit(entry.op->spec.sizes[pin.size]).multiple_of;
  pin.value = std::max<int64_t>(1, pin.value);

  // The budget goes to the other sizes. One that is drawn later gets only what the pinned size leaves.
  aim.budget = choices.one_in(2) ? choices.pick({16, 128, 1024}) : pin.value * choices.pick({2, 4, 16});
  if (choices.one_in(4)) aim.pins.resize(1);

  // An edge that depends on the dtype depends on its width.
  const std::vector<DType>& dtypes = entry.contract.dtypes;
  const std::size_t other = choices.below(dtypes.size());
  if (aim.dtype && (size_of(dtypes[other]) == size_of(dtypes[*aim.dtype]) || choices.one_in(2)))
    aim.dtype = other;
  return aim;
}

}  // namespace warpsift
