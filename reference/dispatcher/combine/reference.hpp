// The definition of dispatcher.combine for one token, with the rounding bound of docs/ops/dispatcher.md.
#pragma once

#include <span>
#include <vector>

#include "model/dtype.hpp"

namespace warpsift::dispatcher {

/// One routed pair of a token: its weight, and the row that its expert returned.
struct Term {
  double weight = 1;
  std::span<const float> row;
};

/// Where a kernel may round.
struct Precision {
  DType accumulator = DType::float32;
  DType output = DType::float32;
};

/// What a token's row may hold: column i lies within `tolerance[i]` of `exact[i]`.
struct WeightedSum {
  std::vector<double> exact;
  std::vector<double> tolerance;
};

/// `scale` times the sum of weight times row over `terms`, whose rows have `columns` elements. With no term
/// it is exactly 0.
WeightedSum weighted_sum(std::span<const Term> terms, std::size_t columns, Precision precision,
                         double scale = 1);

}  // namespace warpsift::dispatcher
