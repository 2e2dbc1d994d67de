#include "harness/worker/device_memory.hpp"

#include <algorithm>

namespace warpsift {
namespace {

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

class PackedMemory final : public DeviceMemory {
 public:
  PackedMemory(const Runtime& runtime, cudaStream_t stream) : runtime_(runtime), stream_(stream) {}

  void upload(const Call& call, std::vector<std::byte*>& storages) override {
    const Call::Image& image = call.device_image();
    if (image.bytes > allocation_.bytes() || !pinned_after_) grow(image);

    std::size_t sent = 0;
    const auto send_up_to = [&](std::size_t end) {
      runtime_.require(runtime_.cudaMemcpyAsync(allocation_.data() + sent, image.before.data() + sent,
                                                end - sent, cudaMemcpyHostToDevice, stream_));
    };
    for (std::size_t i = 0; i < storages.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (argument.on_host) continue;
      storages[i] = allocation_.data() + argument.start;
      if (!argument.fill) continue;
      if (argument.bytes < worth_a_call) {
        std::fill_n(image.before.data() + argument.start, argument.bytes, *argument.fill);
        continue;
      }
      send_up_to(argument.start);
      runtime_.require(
          runtime_.cudaMemsetAsync(storages[i], static_cast<int>(*argument.fill), argument.bytes, stream_));
      sent = argument.start + argument.bytes;
    }
    send_up_to(image.bytes);
  }

  cudaError_t download(const Call& call) override {
    const Call::Image& image = call.device_image();
    std::size_t fetched = 0;
    const auto fetch_up_to = [&](std::size_t end) {
      return runtime_.cudaMemcpyAsync(image.after.data() + fetched, allocation_.data() + fetched,
                                      end - fetched, cudaMemcpyDeviceToHost, stream_);
    };
    for (const Call::Argument& argument : call.arguments()) {
      if (!argument.scratch || argument.bytes < worth_a_call) continue;
      if (const cudaError_t status = fetch_up_to(argument.start)) return status;
      fetched = argument.start + argument.bytes;
    }
    return fetch_up_to(image.bytes);
  }

 private:
  using Pinned = std::unique_ptr<void, cudaError_t (*)(void*)>;

  /// Fewer bytes than this travel faster than one more call of the runtime returns.
  static constexpr std::size_t worth_a_call = std::size_t{1} << 16;

  void grow(const Call::Image& image) {
    constexpr std::size_t granule = std::size_t{4} << 20;
    const std::size_t bytes = std::min((image.bytes * 9 / 8 / granule + 1) * granule, Arena::capacity);
    pinned_before_.reset();
    pinned_after_.reset();
    allocation_.replace(runtime_, bytes);
    pinned_before_ = pin(image.before, bytes);
    pinned_after_ = pin(image.after, bytes);
  }

  Pinned pin(const Arena& arena, std::size_t bytes) const {
    runtime_.require(runtime_.cudaHostRegister(arena.data(), bytes, cudaHostRegisterDefault));
    return {arena.data(), runtime_.cudaHostUnregister};
  }

  const Runtime& runtime_;
  cudaStream_t stream_;
  Allocation allocation_;
  Pinned pinned_before_{nullptr, nullptr};
  Pinned pinned_after_{nullptr, nullptr};
};

class ExactMemory final : public DeviceMemory {
 public:
  ExactMemory(const Runtime& runtime, cudaStream_t stream) : runtime_(runtime), stream_(stream) {}

  void upload(const Call& call, std::vector<std::byte*>& storages) override {
    allocations_.resize(storages.size());
    for (std::size_t i = 0; i < storages.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (argument.on_host) continue;
      if (allocations_[i].bytes() != argument.bytes) allocations_[i].replace(runtime_, argument.bytes);
      storages[i] = allocations_[i].data();
      if (argument.bytes == 0) continue;
      const std::byte* const before = call.device_image().before.data() + argument.start;
      runtime_.require(argument.fill ? runtime_.cudaMemsetAsync(storages[i], static_cast<int>(*argument.fill),
                                                                argument.bytes, stream_)
                                     : runtime_.cudaMemcpyAsync(storages[i], before, argument.bytes,
                                                                cudaMemcpyHostToDevice, stream_));
    }
  }

  cudaError_t download(const Call& call) override {
    for (std::size_t i = 0; i < allocations_.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (argument.on_host || argument.scratch || argument.bytes == 0) continue;
      const cudaError_t status =
          runtime_.cudaMemcpyAsync(call.device_image().after.data() + argument.start, allocations_[i].data(),
                                   argument.bytes, cudaMemcpyDeviceToHost, stream_);
      if (status != cudaSuccess) return status;
    }
    return cudaSuccess;
  }

 private:
  const Runtime& runtime_;
  cudaStream_t stream_;
  std::vector<Allocation> allocations_;  // By argument.
};

}  // namespace

std::unique_ptr<DeviceMemory> packed_memory(const Runtime& runtime, cudaStream_t stream) {
  return std::make_unique<PackedMemory>(runtime, stream);
}

std::unique_ptr<DeviceMemory> exact_memory(const Runtime& runtime, cudaStream_t stream) {
  return std::make_unique<ExactMemory>(runtime, stream);
}

}  // namespace warpsift
