// A top-k mask that keeps exactly k logits, the lowest indices of a tie, by a ternary search for a pivot.
// The planted fault is in `give_up`; everything else is right.
//
// A block per row. The first logits predict a bar that few exceed. If more than k do, and they fit shared
// memory, the search reads only these outliers; otherwise each of its rounds reads the whole row.
#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/collectives.cuh"

namespace warpsift::kernels::sampler {
namespace {

constexpr int sample_size = 256;
constexpr int outlier_capacity = 2048;
constexpr int max_rounds = 18;
constexpr float min_range = 1e-9F;

struct Span {
  const float* logits;
  uint32_t size;
};

/// What lies above a pivot.
struct Tally {
  float pivot;
  uint32_t count;
  float least;
  uint32_t least_ties;

  /// Whether `least` is the k-th largest logit.
  __device__ bool settles(uint32_t k) const { return count >= k && count - least_ties < k; }
};

__device__ Tally tally(Span span, float pivot) {
  Tally mine{pivot, 0, INFINITY, 0};
  for (uint32_t i = threadIdx.x; i < span.size; i += blockDim.x) {
    const float logit = span.logits[i];
    if (logit <= pivot) continue;
    ++mine.count;
    mine.least_ties = logit < mine.least ? 1 : mine.least_ties + (logit == mine.least);
    mine.least = fminf(mine.least, logit);
  }
  const float least = -block_max(-mine.least);
  const uint32_t count = block_sum(mine.count);
  const uint32_t least_ties = block_sum(mine.least == least ? mine.least_ties : 0);
  return {pivot, count, least, least_ties};
}

/// The fault: nothing was counted at the midpoint. It gets another pivot's ties and a count of 0, from which
/// k is later subtracted.
__device__ Tally give_up(float low, float high, Tally other) {
  return {(low + high) / 2, 0, other.least, other.least_ties};
}

/// At least k logits lie above `low`, and none above `high`.
__device__ Tally search(Span span, uint32_t k, float low, float high) {
  for (int round = 1;; ++round) {
    const float third = (high - low) / 3;
    const Tally lower = tally(span, low + third);
    if (lower.settles(k)) return lower;
    const Tally upper = tally(span, high - third);
    if (upper.settles(k)) return upper;

    if (lower.count < k) {
      high = lower.pivot;
    } else if (upper.count < k) {
      low = lower.pivot;
      high = upper.pivot;
    } else {
      low = upper.pivot;
    }
    if (round == max_rounds || high - low < min_range) return give_up(low, high, lower);
  }
}

/// A value that somewhat more than k logits exceed, if the row is Gaussian and starts as it goes on.
__device__ float outlier_bar(Span row, uint32_t k) {
  float3 sums{};
  for (uint32_t i = lane_id(); i < min(row.size, sample_size); i += warp_size) {
    const float logit = row.logits[i];
    if (logit > -INFINITY) sums = {sums.x + 1, sums.y + logit, sums.z + logit * logit};
  }
  for (int mask = 1; mask < warp_size; mask *= 2) {
    sums.x += __shfl_xor_sync(all_lanes, sums.x, mask);
    sums.y += __shfl_xor_sync(all_lanes, sums.y, mask);
    sums.z += __shfl_xor_sync(all_lanes, sums.z, mask);
  }
  const float finite = fmaxf(sums.x, 1);
  const float mean = sums.y / finite;
  const float deviation = sqrtf(fmaxf(sums.z / finite - mean * mean, 0));
  return mean + deviation * (sqrtf(2 * __logf(static_cast<float>(row.size) / k)) - 1.5F);
}

/// The tally of a pivot just under the k-th largest logit, or of -inf if at most k are finite.
__device__ Tally find_pivot(Span row, uint32_t k) {
  __shared__ float outliers[outlier_capacity];
  __shared__ uint32_t outlier_count;
  if (threadIdx.x == 0) outlier_count = 0;
  const Tally finite = tally(row, -INFINITY);
  if (finite.count <= k) return finite;

  const float bar = outlier_bar(row, k);
  float max = -INFINITY;
  for (uint32_t i = threadIdx.x; i < row.size; i += blockDim.x) {
    const float logit = row.logits[i];
    max = fmaxf(max, logit);
    if (logit <= bar) continue;
    const uint32_t place = atomicAdd(&outlier_count, 1);
    if (place < outlier_capacity) outliers[place] = logit;
  }
  max = block_max(max);

  if (outlier_count > k && outlier_count <= outlier_capacity)
    return search({outliers, outlier_count}, k, bar, max);
  // No pivot inside the row's range settles a k-th logit that is the least.
  return finite.settles(k) ? finite : search(row, k, finite.least, max);
}

__global__ void mask_top_k(const float* logits, const int32_t* top_k, uint32_t vocab, float* out) {
  const int64_t start = static_cast<int64_t>(blockIdx.x) * vocab;
  const Span row{logits + start, vocab};
  const uint32_t k = top_k[blockIdx.x];
  const Tally found = find_pivot(row, k);
  const uint32_t ties_to_keep = found.least_ties - (found.count - k);

  uint32_t ties_seen = 0;
  for (uint32_t first = 0; first < vocab; first += blockDim.x) {
    const uint32_t i = first + threadIdx.x;
    const float logit = i < vocab ? row.logits[i] : -INFINITY;
    bool kept = logit > found.pivot;
    if (ties_to_keep < found.least_ties && __syncthreads_or(logit == found.least)) {
      const Prefix ties = block_prefix(logit == found.least);
      if (logit == found.least && ties_seen + ties.before >= ties_to_keep) kept = false;
      ties_seen += ties.total;
    }
    if (i < vocab) out[start + i] = kept ? logit : -INFINITY;
  }
}

void run(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  const int threads = logits.size(1) <= 1024 ? warp_size : 256;
  mask_top_k<<<logits.size(0), threads, 0, call.stream()>>>(
      logits.data<float>(), call["top_k"].data<int32_t>(), logits.size(1), call["out"].data<float>());
  plugin::require(cudaGetLastError());
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry sampler_filter() {
  return {
      "sampler.filter", "sampler.filter",
      R"({"arguments": ["top_k"], "top_k_ties": "lowest_index", "top_k_ranks": "input", "subnormals": "exact",
              "logit_range": "moderate", "capturable": true, "repeatable": true, "batch_invariant": true})",
      sampler::run};
}

}  // namespace warpsift::kernels
