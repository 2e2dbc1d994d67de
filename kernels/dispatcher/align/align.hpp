#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "kernels/dispatcher/common/batch.hpp"

namespace warpsift::kernels::dispatcher {

/// Two counters for each expert must fit in one block's shared memory.
constexpr int max_aligned_experts = 4096;

/// The arguments of dispatcher.align, as docs/ops/routing.md defines them.
struct AlignArguments {
  int tokens = 0;
  int top_k = 0;
  int experts = 0;
  int local_experts = 0;
  int block_size = 1;
  int capacity = 0;  ///< The length of `sorted_pairs`.
  RealCount real;

  Indices expert_ids;
  const int32_t* expert_map = nullptr;  ///< Null at EP = 1.

  int32_t* sorted_pairs = nullptr;
  int32_t* block_experts = nullptr;  ///< Has `capacity / block_size` entries, rounded up.
  int32_t* used_rows = nullptr;
};

/// The scratch that `align` needs. It may hold anything, and is aligned to 4 bytes.
size_t align_workspace_bytes(int local_experts);

/// Enqueues an align that drops other ranks' pairs and ids outside the model, and fills what is unused.
cudaError_t align(const AlignArguments& arguments, void* workspace, cudaStream_t stream);

}  // namespace warpsift::kernels::dispatcher
