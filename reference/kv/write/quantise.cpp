#include "reference/kv/write/quantise.hpp"

#include <algorithm>
#include <cmath>

#include "reference/rounding.hpp"

namespace warpsift::kv {
namespace {

double quotient_bound(DType source, Quotient quotient, float scale) {
  // Every way of dividing by a power of two is exact, so these scales test ties with no tolerance.
  int exponent = 0;
  if (quotient == Quotient::exact || std::frexp(scale, &exponent) == 0.5F) return 0;
  // A fast division is off by up to 2 ulp, which is 4 roundings. A reciprocal and a product stay within that.
  const double in_float32 = rounding_bound(DType::float32, 4);
  return quotient == Quotient::approximate ? in_float32 : in_float32 + rounding_bound(source, 2);
}

}  // namespace

bool Allowed::admits(float stored) const {
  if (besides == Besides::anything) return true;
  return std::isnan(stored) ? besides == Besides::nan : low <= stored && stored <= high;
}

Quantiser::Quantiser(DType source, DType cache, Quotient quotient, Overflow overflow, float scale)
    : format_(Float8::of(cache)),
      largest_(format_.largest()),
      quotient_dtype_(quotient == Quotient::source_dtype ? source : DType::float32),
      overflow_(overflow),
      scale_(scale),
      bound_(quotient_bound(source, quotient, scale)) {}

Allowed Quantiser::allowed(float number) const {
  if (std::isnan(number)) return {number, number, Allowed::Besides::nan};
  const double quotient = number / scale_;
  const auto least = static_cast<float>(quotient * (1 - bound_));
  const auto most = static_cast<float>(quotient * (1 + bound_));
  // Rounding is monotonic, so the ends of the interval give the ends of the result, whether or not the
  // quotient is first rounded to its own dtype.
  const auto [low, high] =
      std::minmax({least, most, rounded_to(quotient_dtype_, least), rounded_to(quotient_dtype_, most)});
  Allowed allowed{format_.rounded(low), format_.rounded(high)};

  if (overflow_ == Overflow::unspecified && std::max(-low, high) > largest_) {
    allowed.besides = Allowed::Besides::anything;
  } else if (std::isinf(number)) {
    // Saturation may leave an infinity as it is, and e4m3fn has only NaN to show one.
    (number > 0 ? allowed.high : allowed.low) = number;
    if (!format_.has_infinity) allowed.besides = Allowed::Besides::nan;
  }
  return allowed;
}

}  // namespace warpsift::kv
