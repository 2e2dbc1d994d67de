// Block-wide choice of a token. Only the first warp gets the result.
#pragma once

#include "kernels/sampler/common/histogram.cuh"
#include "kernels/sampler/common/mass.cuh"
#include "kernels/sampler/common/row.cuh"

namespace warpsift::kernels::sampler {

/// The first token whose logit is `max`, the row's maximum; 0 in a row of nothing but NaN.
template <class T>
__device__ int first_argmax(const Row<T>& row, float max) {
  int index = INT32_MAX;
#pragma unroll 1
  for (int chunk = threadIdx.x; chunk < row.chunks(); chunk += blockDim.x) {
    if (row.summary(chunk).max == max) index = min(index, chunk);
  }
  index = block_min(index);
  if (warp_id() != 0) return 0;

  int token = INT32_MAX;
  row.load(index).for_each_token(row.first_token(index, 0), [&](float logit, int place) {
    if (logit == max) token = min(token, place);
  });
  token = __reduce_min_sync(all_lanes, token);
  return token != INT32_MAX ? token : 0;
}

/// The token at which the weights from chunk `index` on add up to `goal`, which they must. Called by one
/// warp.
template <class T, class Weigh>
__device__ int walk_to(const Row<T>& row, int index, uint64_t goal, Weigh weigh) {
  for (;; ++index) {
    const Chunk<T> chunk = row.load(index);
#pragma unroll
    for (int pack = 0; pack < packs_per_lane; ++pack) {
      uint64_t sums[pack_size];
#pragma unroll
      for (int i = 0; i < pack_size; ++i) sums[i] = (i > 0 ? sums[i - 1] : 0) + weigh(chunk.packs[pack][i]);
      const Prefix prefix = warp_prefix(sums[pack_size - 1]);
      if (goal <= prefix.total) {
        int passed = 0;
#pragma unroll
        for (const uint64_t sum : sums) passed += prefix.before + sum < goal;
        return __shfl_sync(all_lanes, row.first_token(index, pack), 0) + __reduce_add_sync(all_lanes, passed);
      }
      goal -= prefix.total;
    }
  }
}

struct Drawn {
  int token;
  uint64_t total;  ///< The mass that it was drawn from.
};

/// The token that lies `coin` / 2^64 of the way through the mass of the logits from `cutoff` up, in token
/// order.
template <class T>
__device__ Drawn draw(const Row<T>& row, Histogram histogram, Mass mass, float cutoff, uint64_t coin) {
  const float floor = mass.window(cutoff).low;
  const auto kept_mass = [&](float logit) { return mass(logit >= floor ? logit : -INFINITY); };
  // Neighbouring chunks share a bin if there are more chunks than bins.
  const int shift = max(0, __clz(Histogram::bins() - 1) - __clz(row.chunks() - 1));

  histogram.clear();
  row.for_each_chunk(
      floor,
      [&](int index, const Chunk<T>& chunk) {
        uint64_t sum = 0;
        chunk.for_each([&](float logit) { sum += kept_mass(logit); });
        sum = warp_sum(sum);
        if (lane_id() == 0) histogram.add(index >> shift, sum);
      },
      [&](int index, uint32_t ties) { histogram.add(index >> shift, mass(floor) * ties); });

  Drawn drawn{};
  const Crossing crossing = find_crossing(histogram.finish(), [&](uint64_t total) {
    drawn.total = total;
    return goal_of_coin(coin, total);
  });
  if (warp_id() == 0) drawn.token = walk_to(row, crossing.bin << shift, crossing.rest, kept_mass);
  return drawn;
}

}  // namespace warpsift::kernels::sampler
