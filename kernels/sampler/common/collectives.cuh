// Reductions and scans. Every thread of the warp or block calls them and gets a result.
#pragma once

#include <cmath>

#include "kernels/sampler/common/stages.hpp"

namespace warpsift::kernels::sampler {

constexpr unsigned all_lanes = 0xffffffffU;

__device__ inline int lane_id() { return threadIdx.x % warp_size; }
__device__ inline int warp_id() { return threadIdx.x / warp_size; }
__device__ inline int warp_count() { return blockDim.x / warp_size; }

/// An integer that orders as the float does, but with -0 just under +0.
__device__ inline uint32_t ordered_bits(float value) {
  const int32_t bits = __float_as_int(value);
  return bits ^ ((bits >> 31) | INT32_MIN);
}

__device__ inline float from_ordered_bits(uint32_t ordered) {
  const int32_t bits = ordered;
  return __int_as_float(bits ^ ((~bits >> 31) | INT32_MIN));
}

/// No value may be NaN.
__device__ inline float warp_max(float value) {
  return from_ordered_bits(__reduce_max_sync(all_lanes, ordered_bits(value)));
}

/// Each value must be under 2^54, so that the sums of its halves fit the 32-bit reduction.
__device__ inline uint64_t warp_sum(uint64_t value) {
  constexpr int half = 27;
  const uint64_t low = __reduce_add_sync(all_lanes, static_cast<uint32_t>(value) & ((1U << half) - 1));
  const uint64_t high = __reduce_add_sync(all_lanes, static_cast<uint32_t>(value >> half));
  return (high << half) + low;
}

/// One thread's result of a prefix sum.
struct Prefix {
  uint64_t before;  ///< The sum over lower threads.
  uint64_t total;
};

__device__ inline Prefix warp_prefix(uint64_t value) {
  uint64_t sum = value;
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const uint64_t lower = __shfl_up_sync(all_lanes, sum, distance);
    if (lane_id() >= distance) sum += lower;
  }
  return {sum - value, __shfl_sync(all_lanes, sum, warp_size - 1)};
}

/// Gives lane i the value of warp i, or `absent` if there is no such warp. A block-wide barrier.
template <class T>
__device__ T exchange_between_warps(T value, T absent) {
  __shared__ T values[warp_size];
  if (lane_id() == 0) values[warp_id()] = value;
  __syncthreads();
  const T result = lane_id() < warp_count() ? values[lane_id()] : absent;
  __syncthreads();
  return result;
}

/// No value may be NaN. A block-wide barrier, as are those below.
__device__ inline float block_max(float value) {
  return warp_max(exchange_between_warps(warp_max(value), -INFINITY));
}

__device__ inline int block_min(int value) {
  return __reduce_min_sync(all_lanes, exchange_between_warps(__reduce_min_sync(all_lanes, value), INT32_MAX));
}

/// The sum of each warp must be under 2^54.
__device__ inline uint64_t block_sum(uint64_t value) {
  return warp_sum(exchange_between_warps<uint64_t>(warp_sum(value), 0));
}

__device__ inline Prefix block_prefix(uint64_t value) {
  const Prefix lanes = warp_prefix(value);
  const Prefix warps = warp_prefix(exchange_between_warps<uint64_t>(lanes.total, 0));
  return {__shfl_sync(all_lanes, warps.before, warp_id()) + lanes.before, warps.total};
}

}  // namespace warpsift::kernels::sampler
