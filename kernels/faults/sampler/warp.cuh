// What the small base kernels add to the bundled collectives.
#pragma once

#include "kernels/sampler/common/collectives.cuh"

namespace warpsift::kernels::sampler {

/// No value may be NaN.
__device__ inline float warp_min(float value) { return -warp_max(-value); }

__device__ inline double warp_total(double value) {
  for (int distance = warp_size / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(all_lanes, value, distance);
  return value;
}

}  // namespace warpsift::kernels::sampler
