// Probability mass in fixed point. Integer sums do not depend on their order, so neither does any result.
#pragma once

#include <cfloat>

#include "kernels/sampler/common/window.cuh"

namespace warpsift::kernels::sampler {

/// The mass of a row's maximum.
constexpr uint64_t unit_mass = (uint64_t{1} << 63) / max_vocab;

/// Maps a logit to exp((logit - max) / temperature), in units of 1 / `unit_mass`.
class Mass {
 public:
  __device__ Mass(float max, float temperature)
      : max_(max), scale_(log2_e / temperature), floor_(fmaxf(fmaf(-reach, temperature, max), -FLT_MAX)) {}

  __device__ uint64_t operator()(float logit) const {
    float ratio;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(ratio) : "f"((logit - max_) * scale_));
    return __float2ull_rn(ratio * unit_mass);
  }

  /// The range of logits from `cutoff` up, without those so low that their mass rounds to 0.
  __device__ Window window(float cutoff = -FLT_MAX) const { return {fmaxf(cutoff, floor_), max_}; }

 private:
  static constexpr float log2_e = 1.44269504F;
  static constexpr float reach = 30;  ///< exp(-reach) * unit_mass is under one half.

  float max_;
  float scale_;
  float floor_;
};

/// The least mass that is at least 1 and at least `fraction` of `total`. Exact for fractions in [2^-41, 1).
__device__ inline uint64_t share_of(uint64_t total, float fraction) {
  const uint64_t numerator = __float2ull_ru(fraction * 0x1p64F);
  const uint64_t share = __umul64hi(total, numerator) + (total * numerator != 0);
  return share != 0 ? share : 1;
}

/// Maps a uniform 64-bit `coin` evenly to 1..total.
__device__ inline uint64_t goal_of_coin(uint64_t coin, uint64_t total) { return __umul64hi(coin, total) + 1; }

}  // namespace warpsift::kernels::sampler
