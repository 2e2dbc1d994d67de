// A warpsift target for sampler.sample. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/sampler.md for the arguments.
#include <curand_kernel.h>

#include <cmath>
#include <warpsift/plugin.hpp>

/// A warp draws from one row by the Gumbel-max trick: it adds noise to each logit and takes the largest.
__global__ void sample_kernel(const float* logits, const float* temperature, const int64_t* seeds,
                              int* tokens, int vocab) {
  const size_t row = blockIdx.x;
  curandStatePhilox4_32_10_t random;
  curand_init(seeds[row], threadIdx.x, 0, &random);
  double best = -INFINITY;
  int token = 0;
  for (int i = threadIdx.x; i < vocab; i += 32) {
    const float exponential = -log1pf(-fminf(curand_uniform(&random), 0x1.fffffep-1F));
    const double score = double{logits[row * vocab + i]} / temperature[row] - logf(exponential);
    if (score > best) best = score, token = i;
  }
  for (int distance = 16; distance > 0; distance /= 2) {
    const double score = __shfl_down_sync(~0U, best, distance);
    const int other = __shfl_down_sync(~0U, token, distance);
    if (score > best) best = score, token = other;
  }
  if (threadIdx.x == 0) tokens[row] = token;
}

void sample(const warpsift::plugin::Call& call) {
  const auto logits = call["logits"];
  sample_kernel<<<logits.size(0), 32, 0, call.stream()>>>(
      logits.data<float>(), call["temperature"].data<float>(), call["seeds"].data<int64_t>(),
      call["tokens"].data<int>(), logits.size(1));
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"sample", "sampler.sample",
                 R"({"arguments": ["temperature", "seeds"], "logit_range": "moderate", "capturable": true})",
                 sample})
