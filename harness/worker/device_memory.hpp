#pragma once

#include <memory>
#include <vector>

#include "harness/run/call.hpp"
#include "harness/worker/runtime.hpp"

namespace warpsift {

/// Keeps a call's device arguments in CUDA memory. Copies are enqueued, not waited for.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;

  /// As Device::can_fill.
  virtual bool can_fill() { return false; }
  /// As Device::upload.
  virtual void upload(const Call& call, std::vector<std::byte*>& storages) = 0;
  /// Returns the first error, which may be the target's.
  virtual cudaError_t download(const Call& call) = 0;
  /// Completes a download that had no error, once the stream has been waited for.
  virtual cudaError_t finish_download(const Call& /*call*/) { return cudaSuccess; }
};

/// One allocation that mirrors the call's image, guard bands included, with few copies through pinned memory.
std::unique_ptr<DeviceMemory> packed_memory(const Runtime& runtime, cudaStream_t stream);

/// An allocation of exactly the right size for each tensor, for a device that checks every access.
std::unique_ptr<DeviceMemory> exact_memory(const Runtime& runtime, cudaStream_t stream);

}  // namespace warpsift
