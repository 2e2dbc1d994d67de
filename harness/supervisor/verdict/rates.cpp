#include "harness/supervisor/verdict/rates.hpp"

#include <boost/math/special_functions/beta.hpp>

namespace warpsift {

// If the rates are equal, the chance that a failure belongs to one side is that side's share of the runs. The
// incomplete beta function gives the tail of the resulting binomial distribution.
bool clearly_higher(Rate rate, Rate other) {
  constexpr double level = 1e-6;
  if (rate.failures <= 0 || rate.runs <= 0 || other.runs <= 0) return false;
  const double share = static_cast<double>(rate.runs) / static_cast<double>(rate.runs + other.runs);
  return boost::math::ibeta(static_cast<double>(rate.failures), static_cast<double>(other.failures + 1),
                            share) < level;
}

}  // namespace warpsift
