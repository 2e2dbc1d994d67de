// Reads one row's sampling settings from the arrays of a batch.
#pragma once

#include <cfloat>

#include "kernels/sampler/common/integers.cuh"

namespace warpsift::kernels::sampler {

__device__ inline bool is_padding(const Batch& batch, int row) {
  return batch.real_rows != nullptr && row >= *batch.real_rows;
}

/// How one row is filtered. A filter whose array the batch lacks is off.
struct Settings {
  float temperature = 1;
  int top_k = 0;  ///< 0 is off.
  float top_p = 1;
  float min_p = 0;

  __device__ Settings(const Batch& batch, int row) {
    // All loads start before any is used.
    if (batch.temperature != nullptr) temperature = batch.temperature[row];
    if (batch.top_p != nullptr) top_p = batch.top_p[row];
    if (batch.min_p != nullptr) min_p = batch.min_p[row];
    const int64_t k = batch.top_k.data != nullptr ? get_integer(batch.top_k, row) : 0;
    if (k > 0 && k < batch.vocab) top_k = static_cast<int>(k);
    temperature = fminf(temperature, FLT_MAX);
  }

  /// Whether only the first maximum stays. A subnormal temperature has no reciprocal, and counts as 0.
  __device__ bool greedy() const { return temperature < FLT_MIN || top_k == 1; }
};

}  // namespace warpsift::kernels::sampler
