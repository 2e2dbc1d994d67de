// Puts what is wrong with a row into words.
#pragma once

#include <cstdint>

#include "generators/sampler/common/recipe.hpp"
#include "model/verdict.hpp"
#include "reference/sampler/common/outputs.hpp"

namespace warpsift::sampler {

/// One output row, and what the reference allows of it.
struct JudgedRow {
  int64_t index;
  const Settings& settings;
  const Filters& filters;
  const Weights& weights;
  const Survivors& survivors;
};

/// The failure of a row of `out` or `log_probs`.
Failure wrong_output(const JudgedRow& row, const Output& output, const Violation& violation);

/// The failure of a row of `raw_log_probs`.
Failure wrong_raw_log_probs(const JudgedRow& row, const Output& output, const Violation& violation);

/// The failure of drawing a token that the filters drop.
Failure drew_dropped_token(const JudgedRow& row, int token);

/// The failure of drawing a token that has no chance.
Failure drew_impossible_token(const JudgedRow& row, int token);

}  // namespace warpsift::sampler
