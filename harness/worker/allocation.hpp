#pragma once

#include <cstddef>
#include <memory>

#include "harness/worker/runtime.hpp"

namespace warpsift {

/// One cudaMalloc.
class Allocation {
 public:
  std::byte* data() const { return memory_.get(); }
  std::size_t bytes() const { return memory_ ? bytes_ : 0; }

  void replace(const Runtime& runtime, std::size_t bytes) {
    memory_.reset();
    void* memory = nullptr;
    runtime.require(runtime.cudaMalloc(&memory, bytes));
    memory_ = {static_cast<std::byte*>(memory), runtime.cudaFree};
    bytes_ = bytes;
  }

 private:
  std::unique_ptr<std::byte, cudaError_t (*)(void*)> memory_{nullptr, nullptr};
  std::size_t bytes_ = 0;
};

/// Host memory that is registered with the runtime for as long as this lives.
using Pinned = std::unique_ptr<void, cudaError_t (*)(void*)>;

inline Pinned pin(const Runtime& runtime, void* memory, std::size_t bytes) {
  runtime.require(runtime.cudaHostRegister(memory, bytes, cudaHostRegisterDefault));
  return {memory, runtime.cudaHostUnregister};
}

}  // namespace warpsift
