#include "model/float8.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace warpsift {
namespace {

constexpr int sign_bit = 0x80;
constexpr int magnitude_bits = 0x7F;

/// The biased exponent of a float that is not negative.
int exponent_of(float magnitude) { return static_cast<int>(std::bit_cast<uint32_t>(magnitude) >> 23); }

/// The distance between neighbours in a binade. Subnormals share binade 0 with the least normal numbers.
float spacing(const Float8& format, int binade) {
  const int exponent = exponent_of(format.least_normal) + binade - format.mantissa_bits;
  return std::bit_cast<float>(static_cast<uint32_t>(exponent) << 23);
}

}  // namespace

float Float8::value(uint8_t bits) const {
  const int code = bits & magnitude_bits;
  const int binade = std::max(0, (code >> mantissa_bits) - 1);
  float magnitude = static_cast<float>(code - (binade << mantissa_bits)) * spacing(*this, binade);
  if (code > largest_bits) {
    magnitude = has_infinity && code == largest_bits + 1 ? std::numeric_limits<float>::infinity()
                                                         : std::numeric_limits<float>::quiet_NaN();
  }
  return (bits & sign_bit) != 0 ? -magnitude : magnitude;
}

uint8_t Float8::bits(float number) const {
  if (std::isnan(number)) return magnitude_bits;
  const float magnitude = std::min(std::abs(number), largest());
  const int binade = std::max(0, exponent_of(magnitude) - exponent_of(least_normal));
  const auto steps = static_cast<int>(std::rint(magnitude / spacing(*this, binade)));
  return static_cast<uint8_t>((std::signbit(number) ? sign_bit : 0) | ((binade << mantissa_bits) + steps));
}

}  // namespace warpsift
