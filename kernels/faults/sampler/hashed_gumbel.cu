// A correct base for faults: the largest logit wins, after each has had Gumbel noise added. The noise comes
// from MurmurHash3 of the request's seed, the row's position and the token. A warp takes one row.
#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/collectives.cuh"

namespace warpsift::kernels::sampler {
namespace {

__device__ uint32_t rotated(uint32_t word, int bits) { return word << bits | word >> (32 - bits); }

__device__ uint32_t murmur3(uint64_t seed, uint32_t position, uint32_t token) {
  uint32_t hash = 0;
  for (const uint32_t word :
       {static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32), position, token})
    hash = rotated(hash ^ rotated(word * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64;
  hash ^= 16;
  hash = (hash ^ hash >> 16) * 0x85EBCA6B;
  hash = (hash ^ hash >> 13) * 0xC2B2AE35;
  return hash ^ hash >> 16;
}

/// As in torch's argmax, NaN ranks first.
__device__ uint32_t rank_of(float score) { return isnan(score) ? UINT32_MAX : ordered_bits(score); }

__global__ void draw(const float* logits, const int64_t* seeds, const int64_t* positions, int vocab,
                     int* tokens) {
  logits += size_t{blockIdx.x} * vocab;
  uint32_t top = 0;
  int best = INT32_MAX;
  for (int token = lane_id(); token < vocab; token += warp_size) {
    const double uniform = (murmur3(seeds[blockIdx.x], positions[blockIdx.x], token) + 0.5) * 0x1p-32;
    const uint32_t rank = rank_of(logits[token] - logf(-log(uniform)));
    if (rank <= top) continue;
    top = rank;
    best = token;
  }
  best = __reduce_min_sync(all_lanes, __reduce_max_sync(all_lanes, top) == top ? best : INT32_MAX);
  if (lane_id() == 0) tokens[blockIdx.x] = best;
}

void run(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  draw<<<logits.size(0), warp_size, 0, call.stream()>>>(logits.data<float>(), call["seeds"].data<int64_t>(),
                                                        call["positions"].data<int64_t>(), logits.size(1),
                                                        call["tokens"].data<int>());
  plugin::require(cudaGetLastError());
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry sample_by_hash() {
  return {"sampler.sample", "sampler.sample",
          R"({"arguments": ["seeds", "positions"], "logit_range": "moderate", "capturable": true,
              "repeatable": true, "batch_invariant": true})",
          sampler::run};
}

}  // namespace warpsift::kernels
