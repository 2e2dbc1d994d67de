// Views of a call's tensors that a kernel can take by value. A launcher passes a `Tensor` for either:
//
//   __global__ void kernel(Rows<const float> logits, Ints tokens) { ... logits[row][tokens(row)] ... }
//   kernel<<<grid, block, 0, call.stream()>>>(call["logits"], call["tokens"]);
#pragma once

#include <cstdint>
#include <warpsift/call.hpp>

namespace warpsift::plugin {

/// A tensor of one or two dimensions with any row stride. `data` is null if the call lacks the tensor.
template <class T>
struct Rows {
  T* data;
  int64_t stride;

  Rows(Tensor tensor) : data(tensor.data<T>()), stride(tensor ? tensor.stride(0) : 0) {}

  __device__ T* operator[](int64_t row) const { return data + row * stride; }
};

/// The same for indices, which may be int32 or int64.
struct Ints {
  void* data;
  int64_t stride;
  bool wide;

  Ints(Tensor tensor)
      : data(tensor.data()), stride(tensor ? tensor.stride(0) : 0), wide(tensor && tensor.is_int64()) {}

  __device__ int64_t operator()(int64_t row, int64_t column = 0) const {
    const int64_t place = row * stride + column;
    return wide ? static_cast<int64_t*>(data)[place] : static_cast<int*>(data)[place];
  }

  /// Does nothing if the call lacks the tensor.
  __device__ void set(int64_t row, int64_t column, int64_t value) const {
    if (data && wide) static_cast<int64_t*>(data)[row * stride + column] = value;
    if (data && !wide) static_cast<int*>(data)[row * stride + column] = value;
  }
};

}  // namespace warpsift::plugin
