#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "kernels/dispatcher/common/batch.hpp"

namespace warpsift::kernels::dispatcher {

/// A rank's counters must fit in one block's shared memory.
constexpr int max_local_experts = 8192;

/// The part of a step that falls to one rank.
struct Shard {
  int first_expert = 0;
  int local_experts = 0;
  RealCount real;
};

/// The arguments of dispatcher.permute, as docs/ops/dispatcher.md defines them.
struct PermuteArguments {
  int tokens = 0;
  int top_k = 0;
  int hidden_size = 0;
  int element_bytes = 0;  ///< Of `hidden`: 2 or 4.
  int alignment = 1;
  Shard shard;

  Indices expert_ids;
  Matrix<const void> hidden;
  Matrix<const float> weights;

  int32_t* valid_tokens = nullptr;
  void* routed_ids = nullptr;  ///< Of the type of `expert_ids`.
  int32_t* counts = nullptr;
  int32_t* offsets = nullptr;
  int32_t* sources = nullptr;
  int32_t* positions = nullptr;
  Matrix<void> permuted_hidden;
  float* permuted_weights = nullptr;
};

/// The scratch that `permute` needs. It may hold anything, and is aligned to 8 bytes.
size_t permute_workspace_bytes(int tokens, int top_k, int local_experts);

/// Enqueues a permute whose buckets are in token order. The permuted rows must number less than 2^31.
cudaError_t permute(const PermuteArguments& arguments, void* workspace, cudaStream_t stream);

}  // namespace warpsift::kernels::dispatcher
