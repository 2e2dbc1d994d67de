#include "reference/rounding.hpp"

#include <limits>

namespace warpsift {

double rounding_bound(DType dtype, int64_t roundings) {
  const double first_order = static_cast<double>(roundings) * unit_roundoff(dtype);
  return first_order < 1 ? first_order / (1 - first_order) : std::numeric_limits<double>::infinity();
}

}  // namespace warpsift
