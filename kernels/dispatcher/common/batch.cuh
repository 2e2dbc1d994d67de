// Helpers that the dispatcher kernels and their launchers share.
#pragma once

#include <cstdint>

#include "kernels/dispatcher/common/batch.hpp"

namespace warpsift::kernels::dispatcher {

constexpr int warp_size = 32;
constexpr unsigned all_lanes = 0xFFFFFFFFU;

__host__ __device__ constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Whether every row of a matrix starts at a multiple of `bytes`.
template <class T>
bool rows_aligned(Matrix<T> matrix, int element_bytes, int bytes) {
  return reinterpret_cast<uintptr_t>(matrix.data) % bytes == 0 && matrix.stride * element_bytes % bytes == 0;
}

/// How many of this rank's `height` rows are real.
__device__ inline int real_rows(RealCount count, int height) {
  if (count.tokens == nullptr) return height;
  const int64_t left = __ldg(count.tokens) - int64_t{count.sp_rank} * height;
  return static_cast<int>(min(max(left, int64_t{0}), int64_t{height}));
}

__device__ inline int64_t index_at(Indices indices, int row, int column) {
  const int64_t place = row * indices.stride + column;
  return indices.wide ? __ldg(static_cast<const int64_t*>(indices.data) + place)
                      : __ldg(static_cast<const int32_t*>(indices.data) + place);
}

}  // namespace warpsift::kernels::dispatcher
