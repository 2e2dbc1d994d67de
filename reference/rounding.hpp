// The rounding bounds from which every tolerance is derived.
#pragma once

#include <cstdint>

#include "model/dtype.hpp"

namespace warpsift {

/// The largest relative error of a result that passed through `roundings` roundings to `dtype`.
///
/// This is n u / (1 - n u). For a sum, n is the depth of its tree, and the error is relative to the sum of
/// magnitudes.
double rounding_bound(DType dtype, int64_t roundings);

}  // namespace warpsift
