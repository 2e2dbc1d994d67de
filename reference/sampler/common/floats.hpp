// Constants of float32 for the sampler's references.
#pragma once

#include <cmath>
#include <limits>

#include "model/dtype.hpp"

namespace warpsift::sampler {

/// The unit roundoff.
inline constexpr double u = unit_roundoff(DType::float32);
inline constexpr float smallest_normal = std::numeric_limits<float>::min();
/// The coarsest spacing of the uniforms that samplers make.
inline constexpr double uniform_step = 0x1p-23;

inline bool is_power_of_two(double value) {
  int exponent = 0;
  return std::frexp(value, &exponent) == 0.5;
}

}  // namespace warpsift::sampler
