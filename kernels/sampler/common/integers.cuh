// Device arrays whose integer type is known only at run time.
#pragma once

#include "kernels/sampler/common/sampler.hpp"

namespace warpsift::kernels::sampler {

__device__ inline int64_t get_integer(IndexArray array, int64_t at) {
  return array.is_int64 ? static_cast<const int64_t*>(array.data)[at]
                        : static_cast<const int32_t*>(array.data)[at];
}

__device__ inline void set_integer(IndexArray array, int64_t at, int value) {
  if (array.is_int64) {
    static_cast<int64_t*>(array.data)[at] = value;
  } else {
    static_cast<int32_t*>(array.data)[at] = value;
  }
}

}  // namespace warpsift::kernels::sampler
