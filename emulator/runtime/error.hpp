#pragma once

#include <cuda_runtime_api.h>

namespace warpsift::emulator {

/// Makes the runtime call that is in progress return `code`.
struct ApiError {
  cudaError_t code;
};

/// Fails the runtime call unless the condition holds.
inline void require(bool condition, cudaError_t otherwise = cudaErrorInvalidValue) {
  if (!condition) throw ApiError{otherwise};
}

/// The place to which a call writes its result.
template <class T>
T& output(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

}  // namespace warpsift::emulator
