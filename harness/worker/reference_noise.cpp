// The inner loop of python/warpsift/_ops/noise.py. On a small array, torch and NumPy take far longer for it.
#include <warpsift/worker.h>

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>

namespace warpsift {
namespace {

/// A number from -2 to 2.
double error_draw(int64_t bits, uint64_t key) {
  const auto mixed =
      static_cast<int64_t>(static_cast<uint64_t>(bits ^ bits >> 29) * 0xBF58476D1CE4E5B9 + key);
  return static_cast<double>(
             static_cast<int64_t>(static_cast<uint64_t>(mixed ^ mixed >> 32) * 0x94D049BB133111EB)) *
         0x1p-62;
}

}  // namespace
}  // namespace warpsift

void warpsift_worker_add_errors(double* values, size_t count, uint32_t run, uint32_t site, double roundoff,
                                double least, double absolute, const double* scales) {
  const uint64_t key = (uint64_t{run} << 32 | site) * 0x9E3779B97F4A7C15;
  for (size_t i = 0; i < count; ++i) {
    const double value = values[i];
    const double draw = warpsift::error_draw(
        run % 2 == 1 ? std::bit_cast<int64_t>(value + 0.0) : static_cast<int64_t>(i), key);
    double moved = value * (1 + roundoff * draw);
    if (least > 0 && !std::isnan(value)) {
      const double magnitude = std::max(std::abs(moved) + least * draw, 0.0);
      moved = value == 0 ? 0 : std::copysign(magnitude > FLT_MAX ? INFINITY : magnitude, value);
    }
    if (absolute > 0 && std::isfinite(value)) moved += absolute * (scales != nullptr ? scales[i] : 1) * draw;
    values[i] = moved;
  }
}
