#pragma once

#include <cstdint>
#include <limits>

#include "reference/sampler/common/weights.hpp"

namespace warpsift::sampler {

/// The tokens above `value`, and those equal to it up to the id `last`.
struct Leaders {
  float value;
  int last;

  static Leaders above(float value) { return {value, -1}; }
  static Leaders from(float value) { return {value, std::numeric_limits<int>::max()}; }

  bool hold(float token_value, int token) const {
    return (token_value > value) | ((token_value == value) & (token <= last));
  }
  bool operator==(const Leaders&) const = default;
};

/// The sets of tokens that a correct kernel may keep.
struct Survivors {
  Leaders must;  ///< It keeps all of these,
  Leaders may;   ///< and none but these,
  int64_t fewest;
  int64_t most;
  Ranks ranks = Ranks::input;  ///< and drops none that ranks above one that it keeps,
  bool whole_ties = true;      ///< nor, if this is set, one that equals it.
  /// Tokens up to this value are exempt from that order.
  float unordered = -std::numeric_limits<float>::infinity();

  bool disordered = false;  ///< Rounding may have merged distinct values at a cut.
  bool too_close = false;   ///< Rounding left the answer open.
  bool exact_edge = false;  ///< Top-p was judged with no tolerance.
  int64_t split_tie = 0;    ///< The size of the largest tie that a filter's count ended inside.
};

/// What the filters allow of a row.
Survivors find_survivors(const Weights& row, const Filters& filters, Scratch& scratch);

}  // namespace warpsift::sampler
