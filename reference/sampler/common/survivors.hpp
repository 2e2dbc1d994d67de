#pragma once

#include <cstdint>
#include <limits>

#include "reference/sampler/common/weights.hpp"

namespace warpsift::sampler {

/// A leading part of a row's descending order: the tokens above `value`, and those equal to it up to the id
/// `last`.
struct TopTokens {
  float value;
  int last;

  static TopTokens above(float value) { return {value, -1}; }
  static TopTokens from(float value) { return {value, std::numeric_limits<int>::max()}; }

  bool contains(float token_value, int token) const {
    return (token_value > value) | ((token_value == value) & (token <= last));
  }
  bool operator==(const TopTokens&) const = default;
};

/// The sets of tokens that a correct kernel may keep.
struct Survivors {
  TopTokens must;  ///< The kernel must keep all of these tokens.
  TopTokens may;   ///< It may keep no others than these.
  int64_t fewest;
  int64_t most;
  /// It may drop no token that ranks above a kept one, when it compares this way.
  Ranks ranks = Ranks::input;
  bool whole_ties = true;  ///< If this is set, it may drop no token that equals a kept one either.
  /// Tokens up to this value are exempt from that order.
  float unordered = -std::numeric_limits<float>::infinity();

  bool disordered = false;  ///< Rounding may have merged distinct values at a cut.
  bool too_close = false;   ///< Rounding left the answer open.
  bool exact_edge = false;  ///< Top-p was judged with no tolerance.
  int64_t split_tie = 0;    ///< The size of the largest tie that a filter's count ended inside.
};

/// Works out which tokens of a row the filters may keep.
Survivors find_survivors(const Weights& row, const Filters& filters, Scratch& scratch);

}  // namespace warpsift::sampler
