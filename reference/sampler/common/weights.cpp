#include "reference/sampler/common/weights.hpp"

#include <bit>
#include <cmath>
#include <numbers>

#include "reference/rounding.hpp"
#include "reference/sampler/common/floats.hpp"

namespace warpsift::sampler {
namespace {

constexpr double division_error = 4 * u;  // The 2 ulp of a fast division, or a reciprocal and a product.
constexpr double exp_result_error = 4 * u;
constexpr double lowest_float = std::numeric_limits<float>::lowest();

/// exp(x) for x <= 0, by its Taylor series. Unlike std::exp it vectorises, and it is exact at 0.
double exp_of_negative(double x) {
  constexpr double integer_shift = 0x1.8p52;  // Adding it leaves the nearest integer in the low bits.
  const double shifted = x * std::numbers::log2e + integer_shift;
  const double rest = x - (shifted - integer_shift) * std::numbers::ln2;
  double series = 1;
  for (int n = 11; n > 0; --n) series = 1 + series * (rest * (1.0 / n));
  const uint64_t bits = std::bit_cast<uint64_t>(series) + (std::bit_cast<uint64_t>(shifted) << 52);
  return std::bit_cast<double>(bits & -static_cast<uint64_t>(x >= -700));
}

WARPSIFT_WIDE_LOOPS float maximum(Floats values) {
  return max_of(length(values), [=](int i) { return values[i]; });
}

}  // namespace

WARPSIFT_WIDE_LOOPS std::optional<float> top_of_distribution(Floats values, bool probs) {
  // A NaN counts as +inf.
  const float top =
      max_of(length(values), [=](int i) { return values[i] < infinity ? values[i] : infinity; });
  const float massless = probs ? 0 : -infinity;
  return top > massless && top < infinity ? std::optional(top) : std::nullopt;
}

Weights::Weights(Floats values, double temperature, const Rules& rules, std::optional<float> top)
    : values_(values),
      rules_(rules),
      top_(top ? *top : maximum(values)),
      divisor_(temperature == 0 ? 1 : temperature) {
  const double stored = unit_roundoff(rules.working_dtype);
  // A weight may be normalised and stored twice: by a softmax, and after top-k.
  base_error_ = 2 * (division_error + stored);
  if (!rules.probs) {
    base_error_ += exp_result_error;
    error_per_depth_ = u + division_error + (rules.exp_error == ExpError::accurate ? 0 : 3 * u);
    const double height = std::abs(top_) / divisor_;
    if (rules.exp_error == ExpError::unshifted) base_error_ += 2 * (division_error + u) * height + 32 * u;
    if (divisor_ != 1 && rules.working_dtype != DType::float32) {
      base_error_ += 2 * stored * height;
      error_per_depth_ += 2 * stored;
    }
  }
  underflow_ = 2 * underflow_of(rules.working_dtype) * std::max(1.0, row_mass_bound());
}

double Weights::row_mass_bound() const {
  // Only float16 underflows soon enough for the true mass to be worth a pass.
  if (rules_.working_dtype != DType::float16) return length(values_) * of(top_);
  return sum_of(length(values_), [&](int i) { return of(values_[i]); });
}

double Weights::log_of(double value) const {
  return rules_.probs ? std::log(value) : (value - top_) / divisor_;
}

double Weights::of(double value) const {
  if (rules_.probs) return value;
  return value == top_ ? 1 : std::exp(log_of(value));
}

double Weights::value_weighing(double weight) const {
  if (rules_.probs) return weight;
  return weight > 0 ? top_ + divisor_ * std::log(weight) : -infinity;
}

void Weights::weigh(Floats values, double* weights) const {
  if (rules_.probs) {
    std::ranges::copy(values, weights);
    return;
  }
  const double top = top_;
  const double scale = 1 / divisor_;
  for (int i = 0; i < length(values); ++i) weights[i] = exp_of_negative((values[i] - top) * scale);
}

double Weights::error(double value) const {
  return rules_.probs ? base_error_ : base_error_ - error_per_depth_ * log_of(std::max(value, lowest_float));
}

double Weights::sum_error(int64_t count) const {
  return rounding_bound(rules_.accumulator,
                        std::min(count - 1, additions_per_term(rules_.summation, length(values_))));
}

double Weights::mass_error(int64_t count) const {
  const int64_t vocab = length(values_);
  // The weighted mean of (max - x) / T is at most the entropy, and so at most ln(count).
  const double weighing = base_error_ + error_per_depth_ * std::log(static_cast<double>(count));
  // An online softmax rescales a partial sum whenever its maximum rises.
  const int64_t rescalings = rules_.probs ? 0 : std::min<int64_t>(vocab - 1, 32);
  return std::expm1(weighing) + sum_error(count) + static_cast<double>(rescalings) * (exp_result_error + u) +
         static_cast<double>(vocab) * underflow_of(rules_.working_dtype);
}

Interval Weights::indistinguishable_from(double value, Ranks ranks) const {
  Interval range{value, value};
  if (ranks == Ranks::probability) {
    const double factor = std::exp(std::min(2 * error(value), 700.0));
    range.low = std::min(value, value_weighing(of(value) / factor - underflow_));
    range.high = std::max(value, value_weighing(of(value) * factor + underflow_));
  }
  if (ranks != Ranks::input && divisor_ != 1 && std::isfinite(value)) {
    const double radius = 2 * (division_error + unit_roundoff(rules_.working_dtype)) * std::abs(value) +
                          2 * underflow_of(rules_.working_dtype) * divisor_;
    range = {std::min(range.low, value - radius), std::max(range.high, value + radius)};
  }
  if (rules_.subnormals == Subnormals::flushed && std::abs(value) < smallest_normal) {
    range = {std::min<double>(range.low, -smallest_normal), std::max<double>(range.high, smallest_normal)};
  }
  return range;
}

}  // namespace warpsift::sampler
