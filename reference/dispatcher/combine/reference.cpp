#include "reference/dispatcher/combine/reference.hpp"

#include <cmath>

#include "reference/rounding.hpp"

namespace warpsift::dispatcher {
namespace {

/// The most that one rounding can lose to underflow. GPUs keep float16 subnormals, but may flush the others.
double underflow_error(DType dtype) { return dtype == DType::float16 ? 0x1p-25 : 0x1p-126; }

}  // namespace

WeightedSum weighted_sum(std::span<const Term> terms, std::size_t columns, Precision precision,
                         double scale) {
  WeightedSum sum{std::vector<double>(columns), std::vector<double>(columns)};
  if (terms.empty()) return sum;

  // A term is rounded as a weight, as a product and in at most n - 1 sums. A scale is rounded too, and adds a
  // product.
  const bool scaled = scale != 1;
  const double relative = rounding_bound(precision.accumulator, std::ssize(terms) + (scaled ? 3 : 1));
  const double underflow = underflow_error(precision.accumulator) * (1 + relative) * (scaled ? 1 + scale : 1);
  for (const Term& term : terms) {
    for (std::size_t i = 0; i < columns; ++i) {
      const double value = term.row[i];
      sum.exact[i] += scale * term.weight * value;
      // If one factor underflows, the other multiplies its error. The product and the sum may underflow too.
      const double lost = underflow * (std::abs(value) + std::abs(term.weight) + 2);
      sum.tolerance[i] += relative * std::abs(scale * term.weight * value) + lost;
    }
  }

  const double last_rounding = unit_roundoff(precision.output);
  for (std::size_t i = 0; i < columns; ++i) {
    sum.tolerance[i] += last_rounding * (std::abs(sum.exact[i]) + sum.tolerance[i]);
    sum.tolerance[i] += underflow_error(precision.output);
  }
  return sum;
}

}  // namespace warpsift::dispatcher
