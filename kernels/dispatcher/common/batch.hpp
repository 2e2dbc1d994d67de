// The types that the arguments of the dispatcher launchers share.
#pragma once

#include <cstdint>

namespace warpsift::kernels::dispatcher {

enum class RowType { float32, float16, bfloat16 };

/// A matrix in device memory whose rows are contiguous.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t stride = 0;  ///< In elements.
};

/// A matrix of int32 or int64 indices.
struct Indices {
  const void* data = nullptr;
  int64_t stride = 0;
  bool wide = false;  ///< Whether they are int64.
};

/// Which rows of a padded batch are real. The count is read on the device, so a graph's replays may change
/// it.
struct RealCount {
  const int32_t* tokens = nullptr;  ///< Before the sequence-parallel split. Null if nothing is padded.
  int sp_rank = 0;
};

}  // namespace warpsift::kernels::dispatcher
