// Places in a row's descending order, found in linear time without sorting it.
#pragma once

#include <cstdint>
#include <utility>

#include "reference/sampler/common/scan.hpp"

namespace warpsift::sampler {

/// The end of a leading part of the descending order.
struct Cut {
  int64_t count;  ///< Tokens in the part, at least 1.
  float value;    ///< The value of its last token.
  int64_t above;  ///< Tokens with a larger value.
  int64_t tied;   ///< Tokens with this value, in the part or not.

  bool splits_tie() const { return count < above + tied; }
};

/// The cut after the largest `count` of `values`, which must hold no NaN.
Cut cut_at_count(Floats values, int64_t count, Scratch& scratch);

/// For each of the masses `low` <= `high`, the shortest leading part that weighs at least that, or else the
/// whole.
std::pair<Cut, Cut> cuts_at_mass(Floats values, const double* weights, double low, double high,
                                 Scratch& scratch);

/// The total weight of the largest `count` values.
double mass_of_first(Floats values, const double* weights, int64_t count, Scratch& scratch);

/// The values of at least `floor`, copied to `room`.
Floats values_from(Floats values, float floor, float* room);

}  // namespace warpsift::sampler
