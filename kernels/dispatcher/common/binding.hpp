// Converts the tensors of the plugin ABI to the launchers' types.
#pragma once

#include <warpsift/call.hpp>

#include "kernels/dispatcher/common/batch.hpp"

namespace warpsift::kernels::dispatcher {

template <class T>
Matrix<T> matrix_of(plugin::Tensor tensor) {
  return {tensor.data<T>(), tensor.stride(0)};
}

inline Indices indices_of(plugin::Tensor tensor) {
  return {tensor.data(), tensor.stride(0), tensor.is_int64()};
}

inline RowType row_type_of(plugin::Tensor tensor) {
  if (tensor.is_float32()) return RowType::float32;
  return tensor.is_float16() ? RowType::float16 : RowType::bfloat16;
}

inline int size_of(plugin::Tensor tensor, int dimension) { return static_cast<int>(tensor.size(dimension)); }

/// A host number that the call may leave out.
inline int number_or(plugin::Tensor tensor, int fallback) { return tensor ? tensor.scalar<int>() : fallback; }

inline RealCount real_count_of(const plugin::Call& call) {
  return {call.find("real_tokens").data<int32_t>(), number_or(call.find("sp_rank"), 0)};
}

}  // namespace warpsift::kernels::dispatcher
