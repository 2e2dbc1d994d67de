// How often a correct sampler may draw each of a few groups of tokens. docs/ops/sampler.md derives the
// bounds.
#pragma once

#include <vector>

#include "reference/frequencies.hpp"
#include "reference/sampler/common/survivors.hpp"

namespace warpsift::sampler {

struct Bin {
  std::vector<int> tokens;  ///< In rising order.
  Chance chance;
};

struct Chances {
  /// Every token that can be drawn is in two bins: one with its neighbours by id, and one with its neighbours
  /// by weight.
  std::vector<Bin> bins;
  double likeliest = 1;  ///< An upper bound on the chance of any one token.
};

/// A row that has only one possible token, or whose weights rounding may have swamped, gets no bins.
Chances chances_of(const Weights& row, const Survivors& survivors);

}  // namespace warpsift::sampler
