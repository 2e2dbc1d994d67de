// A correct base for faults: the largest logit wins, after each has had Gumbel noise added. A block per row
// reduces one tile at a time.
#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/collectives.cuh"
#include "kernels/sampler/common/philox.cuh"

namespace warpsift::kernels::sampler {
namespace {

constexpr int threads = 128;

struct Candidate {
  float score;
  int token;
};

__device__ Candidate better(Candidate earlier, Candidate later) {
  return later.score > earlier.score ? later : earlier;
}

__global__ void draw(const float* logits, const int64_t* seeds, int vocab, int* tokens) {
  __shared__ Candidate of_warp[threads / warp_size];
  logits += size_t{blockIdx.x} * vocab;
  Candidate best{-INFINITY, 0};
  for (int tile = 0; tile < vocab; tile += threads) {
    const int token = tile + threadIdx.x;
    const float uniform = ((philox(seeds[blockIdx.x], token) >> 41) + 0.5F) * 0x1p-23F;
    const float score = token < vocab ? logits[token] - logf(-logf(uniform)) : -INFINITY;
    const float top = warp_max(score);
    const int winner = __reduce_min_sync(all_lanes, score == top ? token : INT32_MAX);
    if (lane_id() == 0) of_warp[warp_id()] = {top, winner};
    __syncthreads();
    if (threadIdx.x == 0) {
      for (const Candidate& candidate : of_warp) best = better(best, candidate);
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) tokens[blockIdx.x] = best.token;
}

void run(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  draw<<<logits.size(0), threads, 0, call.stream()>>>(logits.data<float>(), call["seeds"].data<int64_t>(),
                                                      logits.size(1), call["tokens"].data<int>());
  plugin::require(cudaGetLastError());
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry sample_by_gumbel() {
  return {"sampler.sample", "sampler.sample",
          R"({"arguments": ["seeds"], "logit_range": "moderate", "capturable": true, "repeatable": true,
              "batch_invariant": true})",
          sampler::run};
}

}  // namespace warpsift::kernels
