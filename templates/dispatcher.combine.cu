// A warpsift target for dispatcher.combine. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/dispatcher.md for the arguments.
#include <warpsift/plugin.hpp>

/// A block adds up one token's rows. A pair that is not routed has position -1.
__global__ void combine_kernel(const float* expert_output, const int* positions, const float* weights,
                               float* combined, int top_k, size_t width) {
  const size_t token = blockIdx.x;
  for (size_t i = threadIdx.x; i < width; i += blockDim.x) {
    float sum = 0;
    for (size_t pair = token * top_k; pair < (token + 1) * top_k; ++pair) {
      if (positions[pair] >= 0) sum += weights[pair] * expert_output[positions[pair] * width + i];
    }
    combined[token * width + i] = sum;
  }
}

void combine(const warpsift::plugin::Call& call) {
  const auto positions = call["positions"], combined = call["combined"];
  combine_kernel<<<combined.size(0), 64, 0, call.stream()>>>(
      call["expert_output"].data<float>(), positions.data<int>(), call["weights"].data<float>(),
      combined.data<float>(), positions.size(1), combined.size(1));
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"combine", "dispatcher.combine",
                 R"({
  "arguments": ["positions", "weights"], "filler": "minus_one",
  "repeated_experts": "allowed", "capturable": true
})",
                 combine})
