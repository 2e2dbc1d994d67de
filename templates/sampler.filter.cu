// A warpsift target for sampler.filter. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/sampler.md for the arguments.
#include <cmath>
#include <warpsift/plugin.hpp>

/// An integer that sorts as the float does. Adding 0 turns -0 into +0.
__device__ unsigned rank_key(float x) {
  const unsigned bits = __float_as_uint(x + 0.0F);
  return bits >> 31 ? ~bits : bits | 1U << 31;
}

/// A warp finds its row's k-th largest key bit by bit, then drops what lies below it.
__global__ void mask_kernel(const float* logits, const int* top_k, float* out, int vocab) {
  logits += size_t{blockIdx.x} * vocab;
  out += size_t{blockIdx.x} * vocab;
  unsigned kth = 0;
  for (unsigned bit = 1U << 31; bit != 0; bit >>= 1) {
    int count = 0;
    for (int i = threadIdx.x; i < vocab; i += 32) count += rank_key(logits[i]) >= (kth | bit);
    if (__reduce_add_sync(~0U, count) >= top_k[blockIdx.x]) kth |= bit;
  }
  for (int i = threadIdx.x; i < vocab; i += 32) out[i] = rank_key(logits[i]) >= kth ? logits[i] : -INFINITY;
}

void mask(const warpsift::plugin::Call& call) {
  const auto logits = call["logits"];
  mask_kernel<<<logits.size(0), 32, 0, call.stream()>>>(logits.data<float>(), call["top_k"].data<int>(),
                                                        call["out"].data<float>(), logits.size(1));
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"mask", "sampler.filter",
                 R"({"arguments": ["top_k"], "top_k_ties": "keep_all", "capturable": true})", mask})
