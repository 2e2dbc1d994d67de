#pragma once

#include <cstdint>
#include <optional>

#include "reference/sampler/common/rules.hpp"
#include "reference/sampler/common/scan.hpp"

namespace warpsift::sampler {

/// From `low` to `high`, both included. NaN is in no interval.
struct Interval {
  double low;
  double high;

  bool holds(double value) const { return low <= value && value <= high; }
};

/// The absolute error of a result that underflows in `dtype`. Float32 and bfloat16 results may be flushed to
/// 0.
constexpr double underflow_of(DType dtype) { return dtype == DType::float16 ? 0x1p-24 : 0x1p-126; }

/// The largest value of a row, if the row has a distribution. That means it holds some mass, and no NaN or
/// +inf.
std::optional<float> top_of_distribution(Floats values, bool probs);
inline bool has_distribution(Floats values, bool probs) {
  return top_of_distribution(values, probs).has_value();
}

/// A row's unnormalised probabilities, and how far from them a correct kernel's may be.
///
/// A logit x weighs exp((x - max) / T), and a probability weighs itself. docs/ops/sampler.md derives the
/// bounds.
class Weights {
 public:
  /// `values` must have a distribution, and both it and `rules` must outlive this. Passing its maximum as
  /// `top` saves a pass.
  Weights(Floats values, double temperature, const Rules& rules, std::optional<float> top = std::nullopt);

  Floats values() const { return values_; }
  const Rules& rules() const { return rules_; }
  /// The largest value.
  float top() const { return top_; }
  /// What logits are divided by: 1 for a temperature of 0.
  double divisor() const { return divisor_; }

  /// The weight of a value, its logarithm, and the value of a weight.
  double of(double value) const;
  double log_of(double value) const;
  double value_weighing(double weight) const;
  /// The weights of many values, to 13 digits. Those under exp(-700) are 0.
  void weigh(Floats values, double* weights) const;

  /// Bounds the error in the logarithm of a value's weight.
  double error(double value) const;
  /// Bounds what underflow adds to a weight or takes from it.
  double underflow() const { return underflow_; }
  /// Bounds the relative error that adding up `count` weights brings.
  double sum_error(int64_t count) const;
  /// Bounds the relative error in the mass of the largest `count` tokens.
  double mass_error(int64_t count) const;
  /// The values that a kernel comparing `ranks` may be unable to tell from `value`.
  Interval indistinguishable_from(double value, Ranks ranks) const;

 private:
  double row_mass_bound() const;

  Floats values_;
  const Rules& rules_;
  float top_;
  double divisor_;
  double base_error_;
  double error_per_depth_ = 0;
  double underflow_;
};

}  // namespace warpsift::sampler
