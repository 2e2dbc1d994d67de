#pragma once

#include <cuda_runtime_api.h>

#include "kernels/dispatcher/common/batch.hpp"

namespace warpsift::kernels::dispatcher {

/// The arguments of dispatcher.combine, as docs/ops/dispatcher.md defines them.
struct CombineArguments {
  int tokens = 0;
  int top_k = 0;
  int hidden_size = 0;
  RowType type = RowType::float32;  ///< Of `expert_output` and `combined`.
  RealCount real;

  Matrix<const void> expert_output;
  Indices positions;  ///< Negative for a pair that is not routed.
  Matrix<const float> weights;
  Matrix<void> combined;
};

/// Enqueues a combine that adds in float32, in slot order, and sets padding rows to 0.
cudaError_t combine(const CombineArguments& arguments, cudaStream_t stream);

}  // namespace warpsift::kernels::dispatcher
