#pragma once

#include "harness/worker/device.hpp"
#include "harness/worker/device_memory.hpp"
#include "harness/worker/runtime.hpp"

namespace warpsift {

/// A device behind the CUDA runtime API: a GPU, or the base of the emulator.
class CudaDevice : public Device {
 public:
  CudaDevice(const Library& runtime, bool exact_allocations);

  DeviceInfo info() const override;
  void* stream() const override { return stream_.get(); }
  bool has_bands() const override { return !exact_allocations_; }
  bool watch_launches(LaunchLog& log) final;
  bool can_fill() override { return memory_->can_fill(); }
  void upload(const Call& call, std::vector<std::byte*>& storages) override;
  std::optional<Failure> download(const Call& call, const std::function<void()>& meanwhile) override;
  std::optional<Failure> capture(const std::function<void()>& enqueue) override;
  void replay() override;

 protected:
  const Library& library() const { return runtime_.library; }

  /// Arranges for each launch to be noted in `log`.
  virtual void trace_launches(LaunchLog& log);

  /// Turns the status of a launch, or of the wait for it, into a failure. Returns none for success.
  virtual std::optional<Failure> explain(cudaError_t status);

 private:
  template <class Handle>
  using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

  Runtime runtime_;
  bool exact_allocations_;
  LaunchLog* launches_ = nullptr;
  Owned<cudaStream_t> stream_{nullptr, nullptr};
  Owned<cudaGraphExec_t> graph_{nullptr, nullptr};
  std::unique_ptr<DeviceMemory> memory_;
};

}  // namespace warpsift
