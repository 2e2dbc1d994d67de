// The approximate float32 instructions. Their results are off by about as much as a GPU's, within the bounds
// that PTX gives, though not in the same places. As on a GPU, the error is a function of the operands alone,
// a result never falls as its true value rises, and ex2 of an integer or lg2, rcp or sqrt of a power of four
// is exact.
#include "emulator/instructions/approximate.hpp"

#include "emulator/instructions/floats.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

/// A triangle wave between -1 and 1, which is zero at each multiple of 1/128.
double wave(double position) {
  const double phase = 64 * position + 0.25;
  const double height = 1 - 4 * std::abs(phase - std::floor(phase) - 0.5);
  return height == height ? height : 0;
}

/// The wave over the fraction of a float.
double wave_of(float value) {
  return wave(static_cast<int32_t>(std::bit_cast<uint32_t>(value) & 0x7fffff) * 0x1p-23);
}

/// Half a unit in the last place of the largest float of a binade. Rounding adds at most half a unit.
constexpr double half_unit = 0x1p-25;

/// The result is within one unit in the last place.
double reciprocal(float value) { return (1 + half_unit * wave_of(value)) / value; }

template <bool ftz>
struct Approximate {
  static float in(float value) { return flush<ftz>(value); }
  static float out(double value) { return canonical(flush<ftz>(static_cast<float>(value))); }

  /// A GPU multiplies by the rounded reciprocal of a divisor that it has scaled into range.
  static float quotient(float a, float b) {
    const double scale = std::abs(b) > 0x1p126F ? 0x1p24 : std::abs(b) < 0x1p-126F ? 0x1p-24 : 1;
    return out(double{in(a)} * (static_cast<float>(scale / in(b)) / scale));
  }

  static Handler handler(std::string_view name) {
    if (name == "div") return vectorised([](float a, float b) { return quotient(a, b); });
    // Without the scaling, the reciprocal of a divisor above 2^126 is flushed.
    if (name == "div.approx") {
      return vectorised([](float a, float b) {
        return std::abs(b) > 0x1p126F ? out(in(a)*std::copysign(0.0F, b)) : quotient(a, b);
      });
    }
    if (name == "rcp") return vectorised([](float a) { return out(reciprocal(in(a))); });
    if (name == "sqrt")
      return vectorised([](float a) { return out(std::sqrt(double{in(a)}) * (1 + half_unit * wave_of(a))); });
    if (name == "rsqrt")
      return vectorised([](float a) { return out((1 + half_unit * wave_of(a)) / std::sqrt(double{in(a)})); });
    if (name == "ex2")
      return lane_by_lane([](float a) { return out(std::exp2(double{in(a)}) * (1 - 0x1p-24 * wave(a))); });
    if (name == "lg2")
      return lane_by_lane([](float a) { return out(std::log2(double{in(a)}) + 0x1p-23 * wave_of(a)); });
    if (name == "sin") return lane_by_lane([](float a) { return out(std::sin(in(a) + 0x1p-22 * wave(a))); });
    if (name == "cos") return lane_by_lane([](float a) { return out(std::cos(in(a) + 0x1p-22 * wave(a))); });
    if (name == "tanh") {
      return lane_by_lane(
          [](float a) { return canonical(static_cast<float>(std::tanh(a * (1 + 0x1p-17 * wave(a))))); });
    }
    return nullptr;
  }
};

}  // namespace

Handler approximate_handler(std::string_view name, bool ftz) {
  return ftz ? Approximate<true>::handler(name) : Approximate<false>::handler(name);
}

}  // namespace warpsift::emulator
