#pragma once

#include <cuda_runtime_api.h>

#include "kernels/dispatcher/common/batch.hpp"

namespace warpsift::kernels::dispatcher {

/// A token's keys must fit in one block's shared memory.
constexpr int max_routed_experts = 4096;

/// The arguments of dispatcher.route, as docs/ops/routing.md defines them.
struct RouteArguments {
  int tokens = 0;
  int experts = 0;
  int top_k = 0;
  int groups = 1;
  int kept_groups = 1;
  bool sigmoid = false;
  bool renormalize = false;
  float scale = 1;
  RealCount real;

  RowType type = RowType::float32;  ///< Of `logits`.
  Matrix<const void> logits;
  const float* bias = nullptr;  ///< May be null. With it, a group's score is the sum of its two highest keys.

  void* expert_ids = nullptr;
  bool wide_ids = false;  ///< Whether `expert_ids` is int64.
  float* weights = nullptr;
};

/// Enqueues a router whose experts are in descending order, the lowest id first in a tie. A score that is NaN
/// counts as 0. Padding rows get the id -1 and the weight 0.
cudaError_t route(const RouteArguments& arguments, cudaStream_t stream);

}  // namespace warpsift::kernels::dispatcher
