// Whether what a kernel gave for one row is among what the reference allows.
#pragma once

#include <cstdint>
#include <optional>

#include "reference/sampler/common/survivors.hpp"

namespace warpsift::sampler {

enum class Form { masked, probabilities, log_probs };

/// One row of a kernel's output.
struct Output {
  Form form;
  DType dtype;
  Floats values;
};

/// What marks a dropped token in `form`: 0 or -inf.
float dropped_mark(Form form, const Rules& rules);

/// How an output is wrong.
struct Violation {
  enum class Kind {
    kept,          ///< `token` had to go.
    dropped,       ///< `token` had to stay.
    count,         ///< The number of tokens that it shows is outside `allowed`.
    out_of_order,  ///< `token` went although `other` stayed.
    value,         ///< `token` stayed with a value outside `allowed`.
  };
  Kind kind;
  int token = 0;
  int other = 0;
  Interval allowed{};
};

/// The first thing that is wrong with an output.
std::optional<Violation> find_violation(const Weights& row, const Survivors& survivors, const Output& output,
                                        Scratch& scratch);

/// Whether a token weighs so little that no float32 sampler can draw it, whatever its random numbers.
bool is_impossible(const Weights& row, int token);

}  // namespace warpsift::sampler
