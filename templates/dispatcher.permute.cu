// A warpsift target for dispatcher.permute. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/dispatcher.md for the arguments.
#include <warpsift/plugin.hpp>

/// One block sorts the (token, expert) pairs of the real rows by local expert, with a counting sort.
__global__ void sort_kernel(const int* expert_ids, const int* real_tokens, int top_k, int first_expert,
                            int local_experts, int* offsets, int* sources) {
  extern __shared__ int next[];
  const int pairs = *real_tokens * top_k;
  for (int expert = threadIdx.x; expert < local_experts; expert += blockDim.x) next[expert] = 0;
  __syncthreads();
  for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
    const int expert = expert_ids[pair] - first_expert;
    if (expert >= 0 && expert < local_experts) atomicAdd(&next[expert], 1);
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    offsets[0] = 0;
    for (int expert = 0; expert < local_experts; ++expert) {
      offsets[expert + 1] = offsets[expert] + next[expert];
      next[expert] = offsets[expert];
    }
  }
  __syncthreads();
  for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
    const int expert = expert_ids[pair] - first_expert;
    if (expert >= 0 && expert < local_experts) sources[atomicAdd(&next[expert], 1)] = pair / top_k;
  }
}

/// A block copies one permuted row.
__global__ void gather_kernel(const float* hidden, const int* sources, const int* used_rows, float* out,
                              size_t width) {
  const int row = blockIdx.x;
  if (row >= *used_rows) return;
  for (size_t i = threadIdx.x; i < width; i += blockDim.x)
    out[row * width + i] = hidden[sources[row] * width + i];
}

void permute(const warpsift::plugin::Call& call) {
  const auto ids = call["expert_ids"], hidden = call["hidden"], sources = call["sources"];
  const int local_experts = call["local_experts"].scalar<int>();
  int* const offsets = call["offsets"].data<int>();
  sort_kernel<<<1, 128, local_experts * sizeof(int), call.stream()>>>(
      ids.data<int>(), call["real_tokens"].data<int>(), ids.size(1), call["first_expert"].scalar<int>(),
      local_experts, offsets, sources.data<int>());
  gather_kernel<<<sources.size(0), 32, 0, call.stream()>>>(
      hidden.data<float>(), sources.data<int>(), offsets + local_experts,
      call["permuted_hidden"].data<float>(), hidden.size(1));
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"permute", "dispatcher.permute", R"({
  "arguments": ["hidden", "first_expert", "real_tokens", "offsets", "sources", "permuted_hidden"],
  "repeated_experts": "allowed", "capturable": true
})",
                 permute})
