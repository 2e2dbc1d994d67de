#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>

#include "harness/run/call.hpp"
#include "harness/worker/allocation.hpp"

namespace warpsift {

/// The work on large arguments that a GPU takes over from the host, with the kernels of kernels.cu.
///
/// It fills inputs from their MatrixFill, compares inputs with a copy, and searches outputs for poison. It
/// only clears an argument of suspicion: one that it does not clear gets the host's checks, as every small
/// one does. `image` is always the device's copy of the call's image.
class LargeTensors {
 public:
  LargeTensors(const Runtime& runtime, cudaStream_t stream) : runtime_(runtime), stream_(stream) {}

  /// Loads the kernels if that was not tried yet. False if the driver cannot run them.
  bool has_kernels();

  /// Enqueues the filling of an argument that has a MatrixFill.
  void fill(const Call::Argument& argument, std::byte* image);
  /// Enqueues the copies of the inputs. Call it once they have been sent or filled.
  void keep_inputs(const Call& call, const std::byte* image);
  /// Whether it looks at this argument of the call that it last kept the inputs of.
  bool inspects(const Call::Argument& argument) const { return loaded_ && is_worth_a_launch(argument); }
  /// Enqueues the searches, after the target's work.
  cudaError_t inspect(const Call& call, const std::byte* image);
  /// Sets `found_clean` of the arguments, once the searches have ended.
  void mark_clean(const Call& call) const;

 private:
  static bool is_worth_a_launch(const Call::Argument& argument);
  template <class... Parameters>
  cudaError_t launch(CUfunction kernel, uint64_t width, unsigned height, Parameters... parameters) const;

  /// A search sets its argument's flag if it finds something. They fill one page of host memory.
  struct alignas(4096) Flags : std::array<uint32_t, 1024> {};

  Flags flags_{};
  const Runtime& runtime_;
  cudaStream_t stream_;
  bool tried_ = false;
  bool loaded_ = false;
  decltype(&cuLaunchKernel) launch_ = nullptr;
  CUfunction fill_rows_ = nullptr;
  CUfunction find_change_ = nullptr;
  CUfunction find_poison_ = nullptr;
  Allocation layers_;
  Allocation copies_;  // Of the inputs, one after another.
  Pinned pinned_flags_{nullptr, nullptr};
  void* flags_on_device_ = nullptr;
};

}  // namespace warpsift
