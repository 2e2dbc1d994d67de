// Each file here launches one function of FlashInfer's Python API through its headers, as its own bindings
// do. NAME.cu defines `void NAME(const Call&, const Options&)` and `size_t NAME_workspace(const Call&)`.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <flashinfer/utils.cuh>
#include <type_traits>

#include "options.hpp"

using warpsift::plugin::require;
using warpsift::plugin::Tensor;

// FlashInfer instantiates every kernel for vectors of up to 16 elements and launches none wider than 16
// bytes. Leaving the others out halves the compile time, and changes no kernel.
#ifndef ELEMENT_BYTES
#define ELEMENT_BYTES 4
#endif
#define VECTOR_CASE(width, WIDTH, ...) \
  case width: {                        \
    constexpr size_t WIDTH = width;    \
    __VA_ARGS__                        \
    break;                             \
  }
#if ELEMENT_BYTES == 2
#define WIDEST_VECTOR_CASE(...) VECTOR_CASE(8, __VA_ARGS__)
#else
#define WIDEST_VECTOR_CASE(...)
#endif
#undef DISPATCH_ALIGNED_VEC_SIZE
#define DISPATCH_ALIGNED_VEC_SIZE(width, WIDTH, ...)                                                 \
  switch (width) {                                                                                   \
    WIDEST_VECTOR_CASE(WIDTH, __VA_ARGS__)                                                           \
    VECTOR_CASE(4, WIDTH, __VA_ARGS__)                                                               \
    VECTOR_CASE(2, WIDTH, __VA_ARGS__)                                                               \
    VECTOR_CASE(1, WIDTH, __VA_ARGS__)                                                               \
    default:                                                                                         \
      throw warpsift::plugin::Unavailable("the adapter does not build vectors wider than 16 bytes"); \
  }

/// The size of the zeroed buffer that FlashInfer gives its radix top-k, and of its softmax's scratch.
constexpr size_t scratch_bytes = size_t{1} << 20;

/// A setting as FlashInfer takes it: an array with a value for each row, or else one value.
template <class T>
struct Setting {
  Setting(Tensor tensor, T absent = 0)
      : array(tensor && tensor.rank() == 1 ? tensor.data<T>() : nullptr),
        value(tensor && tensor.rank() == 0 ? tensor.scalar<T>() : absent) {}

  T* array;
  T value;
};

/// Calls `function` with a value of the tensor's 16-bit element type.
template <class Function>
void with_half_type(Tensor tensor, Function function) {
  tensor.is_float16() ? function(__half()) : function(__nv_bfloat16());
}

/// The same for any floating-point type.
template <class Function>
void with_float_type(Tensor tensor, Function function) {
  tensor.is_float32() ? function(float()) : with_half_type(tensor, function);
}
