// A warpsift target for sampler.select. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/selection.md for the arguments.
#include <cmath>
#include <warpsift/plugin.hpp>

/// A larger score comes first, and of equal ones the lower index.
__device__ bool comes_before(float score, int index, float other_score, int other_index) {
  return score > other_score || (score == other_score && index < other_index);
}

/// A warp scans its row k times. Each scan finds the best score after the last one selected.
__global__ void select_kernel(const float* scores, const int* lengths, int* indices, int vocab, int k) {
  const size_t row = blockIdx.x;
  float last = INFINITY;
  int last_index = -1;
  for (int place = 0; place < k; ++place) {
    float best = -INFINITY;
    int index = vocab;
    for (int i = threadIdx.x; i < lengths[row]; i += 32) {
      const float score = scores[row * vocab + i];
      if (comes_before(last, last_index, score, i) && comes_before(score, i, best, index))
        best = score, index = i;
    }
    for (int distance = 16; distance > 0; distance /= 2) {
      const float score = __shfl_xor_sync(~0U, best, distance);
      const int other = __shfl_xor_sync(~0U, index, distance);
      if (comes_before(score, other, best, index)) best = score, index = other;
    }
    if (threadIdx.x == 0) indices[row * k + place] = index;
    last = best, last_index = index;
  }
}

void select_largest(const warpsift::plugin::Call& call) {
  const auto scores = call["scores"];
  select_kernel<<<scores.size(0), 32, 0, call.stream()>>>(scores.data<float>(), call["lengths"].data<int>(),
                                                          call["indices"].data<int>(), scores.size(1),
                                                          call["top_k"].scalar<int>());
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"select", "sampler.select",
                 R"({"arguments": ["lengths"], "top_k_ties": "lowest_index", "order": "stable",
                     "limits": {"top_k": {"max": 16}}, "capturable": true})",
                 select_largest})
