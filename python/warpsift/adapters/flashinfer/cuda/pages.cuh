// FlashInfer's appends, which copy 16-bit or float8 elements.
#pragma once

#include <cuda_fp8.h>

#include <algorithm>
#include <flashinfer/page.cuh>

#include "common.cuh"

/// Calls `function` with a value of the tensor's element type.
template <class Function>
void with_cache_type(Tensor tensor, Function function) {
  if (tensor.element_bytes() == 2) return with_half_type(tensor, function);
  tensor.is_float8_e5m2() ? function(__nv_fp8_e5m2()) : function(__nv_fp8_e4m3());
}
