#include "harness/schema/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "generators/domains/expansion.hpp"
#include "harness/schema/reference_runner.hpp"
#include "model/float8.hpp"

namespace warpsift::schema {
namespace {

/// The errors of a run are up to twice a rounding, so a tolerance is four times what roundings would do.
constexpr double tolerance_factor = 2;
/// An element is ill-conditioned if its tolerance is this share of the largest value in its line.
constexpr double ill_conditioned_share = 0.25;
constexpr double ill_conditioned_factor = 8;
/// A tolerance means nothing once it is this share of the largest value in the whole tensor.
constexpr double meaningless_share = 0.5;

}  // namespace

ResultComparison::ResultComparison(Operand operand, const Values& expected, const Values& actual)
    : operand_(std::move(operand)), expected_(expected), actual_(actual) {
  for (int64_t element = 0; element < size(); ++element) {
    const double wanted = expected[element];
    if (is_unspecified(wanted)) continue;
    if (std::isnan(wanted) && !operand_.argument.exact) {
      open_ = true;
    } else if (!is_allowed(element)) {
      inexact_.push_back(element);
    }
  }
  suspects_ = inexact_;
}

ValueRange ResultComparison::allowed(int64_t element) const {
  const double wanted = expected_[element];
  if (is_integer(operand_.dtype) || std::isnan(wanted)) return {wanted, wanted};
  const double room = tolerance(element);
  if (std::isinf(room)) return {-INFINITY, INFINITY};
  const double low = nearest(operand_.dtype, wanted - room);
  return {low, room == 0 ? low : nearest(operand_.dtype, wanted + room)};
}

bool ResultComparison::is_allowed(int64_t element) const {
  const double value = actual_[element];
  if (operand_.argument.exact && value == 0 && !is_integer(operand_.dtype) &&
      std::signbit(value) != std::signbit(expected_[element]))
    return false;
  return value == expected_[element] || std::isinf(tolerance(element)) || allowed(element).holds(value);
}

void ResultComparison::widen(const Values* noisy) {
  if (operand_.argument.exact || inexact_.empty()) return;
  if (is_integer(operand_.dtype)) {
    // An integer has no tolerance. The target's value must be one that some run with errors gave.
    open_ |= std::erase_if(suspects_,
                           [&](int64_t i) { return noisy == nullptr || (*noisy)[i] == actual_[i]; }) > 0;
    return;
  }
  tolerances_.resize(size());
  for (int64_t element = 0; element < size(); ++element) {
    const double moved = noisy != nullptr ? (*noisy)[element] : NAN;
    if (moved == expected_[element]) continue;
    const double deviation = is_unspecified(moved) ? NAN : std::abs(moved - expected_[element]);
    tolerances_[element] =
        std::isnan(deviation) ? INFINITY : std::max(tolerances_[element], tolerance_factor * deviation);
  }
  std::erase_if(suspects_, [&](int64_t element) { return is_allowed(element); });
}

double ResultComparison::largest_in(int64_t first, int64_t count) const {
  double largest = 0;
  for (const double value : std::span(expected_).subspan(first, count)) {
    if (std::isfinite(value) && !is_unspecified(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

void ResultComparison::excuse_ill_conditioned() {
  if (tolerances_.empty()) return;
  const int64_t width = operand_.shape.size() > 1 ? operand_.shape.back() : 1;
  int64_t line = -1;
  double largest = 0;
  for (const int64_t element : suspects_) {
    if (std::exchange(line, element / width) != element / width) largest = largest_in(line * width, width);
    if (tolerances_[element] > ill_conditioned_share * largest)
      tolerances_[element] *= ill_conditioned_factor;
  }
  open_ |= std::erase_if(suspects_, [&](int64_t element) { return is_allowed(element); }) > 0;
}

bool ResultComparison::is_undecided() const {
  if (open_ || tolerances_.empty()) return open_;
  const double meaningless = meaningless_share * largest_in(0, size());
  return std::ranges::any_of(inexact_, [&](int64_t element) { return tolerances_[element] > meaningless; });
}

bool ResultComparison::overflows() const {
  return !is_integer(operand_.dtype) && !is_float8(operand_.dtype) && !operand_.argument.exact &&
         largest_in(0, size()) > largest_of(operand_.dtype);
}

}  // namespace warpsift::schema
