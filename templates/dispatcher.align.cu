// A warpsift target for dispatcher.align. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/routing.md for the arguments.
#include <warpsift/plugin.hpp>

/// One block sorts the (token, expert) pairs by expert, with a counting sort.
__global__ void align_kernel(const int* expert_ids, int pairs, int experts, int block_size, int* sorted_pairs,
                             int* block_experts, int* used_rows) {
  extern __shared__ int next[];
  for (int expert = threadIdx.x; expert < experts; expert += blockDim.x) next[expert] = 0;
  __syncthreads();
  for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) atomicAdd(&next[expert_ids[pair]], 1);
  __syncthreads();
  if (threadIdx.x == 0) {
    int row = 0;
    for (int expert = 0; expert < experts; ++expert) {
      const int end = row + next[expert];
      next[expert] = row;
      for (; row < end; row += block_size) block_experts[row / block_size] = expert;
      for (int gap = end; gap < row; ++gap) sorted_pairs[gap] = pairs;
    }
    *used_rows = row;
  }
  __syncthreads();
  for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
    sorted_pairs[atomicAdd(&next[expert_ids[pair]], 1)] = pair;
  }
}

void align(const warpsift::plugin::Call& call) {
  const auto ids = call["expert_ids"];
  const int experts = call["experts"].scalar<int>();
  align_kernel<<<1, 128, experts * sizeof(int), call.stream()>>>(
      ids.data<int>(), ids.size(0) * ids.size(1), experts, call["block_size"].scalar<int>(),
      call["sorted_pairs"].data<int>(), call["block_experts"].data<int>(), call["used_rows"].data<int>());
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"align", "dispatcher.align", R"({"repeated_experts": "allowed", "capturable": true})",
                 align})
