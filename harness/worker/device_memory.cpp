#include "harness/worker/device_memory.hpp"

#include <algorithm>
#include <cstring>
#include <optional>

#include "harness/run/address_limit.hpp"
#include "harness/run/pieces.hpp"
#include "harness/worker/allocation.hpp"
#include "harness/worker/folded_memory.hpp"
#include "harness/worker/large_tensors.hpp"

namespace warpsift {
namespace {

/// Copies an argument from the call's image to its storage on the device.
void send(const Runtime& runtime, cudaStream_t stream, const Call& call, const Call::Argument& argument,
          std::byte* storage) {
  const std::byte* const before = call.device_image().before.data() + argument.start;
  for (const Piece& piece : pieces_of(argument)) {
    runtime.require(runtime.cudaMemcpyAsync(storage + piece.far, before + piece.near, piece.bytes,
                                            cudaMemcpyHostToDevice, stream));
  }
}

/// Copies it back.
cudaError_t fetch(const Runtime& runtime, cudaStream_t stream, const Call& call,
                  const Call::Argument& argument, const std::byte* storage) {
  std::byte* const after = call.device_image().after.data() + argument.start;
  for (const Piece& piece : pieces_of(argument)) {
    const cudaError_t status = runtime.cudaMemcpyAsync(after + piece.near, storage + piece.far, piece.bytes,
                                                       cudaMemcpyDeviceToHost, stream);
    if (status != cudaSuccess) return status;
  }
  return cudaSuccess;
}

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
      if (argument.matrix_fill) {
        send_up_to(argument.start);
        large_.fill(argument, allocation_.data());
        sent = argument.start + argument.bytes;
      }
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
    large_.keep_inputs(call, allocation_.data());
    // The reference runs on the host, so it needs a copy of what the device has filled.
    for (const Call::Argument& argument : call.arguments()) {
      if (!argument.matrix_fill) continue;
      runtime_.require(runtime_.cudaMemcpyAsync(image.before.data() + argument.start,
                                                allocation_.data() + argument.start, argument.bytes,
                                                cudaMemcpyDeviceToHost, stream_));
    }
    upload_far(call, storages);
  }

  bool can_fill() override { return large_.has_kernels(); }

  cudaError_t download(const Call& call) override {
    const Call::Image& image = call.device_image();
    if (const cudaError_t status = large_.inspect(call, allocation_.data())) return status;
    std::size_t fetched = 0;
    const auto fetch_up_to = [&](std::size_t end) {
      return runtime_.cudaMemcpyAsync(image.after.data() + fetched, allocation_.data() + fetched,
                                      end - fetched, cudaMemcpyDeviceToHost, stream_);
    };
    for (const Call::Argument& argument : call.arguments()) {
      const bool stays = argument.scratch ? argument.bytes >= worth_a_call
                                          : argument.role == Role::input && large_.inspects(argument);
      if (!stays) continue;
      if (const cudaError_t status = fetch_up_to(argument.start)) return status;
      fetched = argument.start + argument.bytes;
    }
    if (const cudaError_t status = fetch_up_to(image.bytes)) return status;
    for (const auto& [index, start] : far_) {
      const cudaError_t status = fetch(runtime_, stream_, call, call.arguments()[index], far_base_ + start);
      if (status != cudaSuccess) return status;
    }
    return cudaSuccess;
  }

  cudaError_t finish_download(const Call& call) override {
    large_.mark_clean(call);
    for (const Call::Argument& argument : call.arguments()) {
      if (argument.role != Role::input || !large_.inspects(argument) || argument.found_clean) continue;
      // The host finds the changed element, and words the failure.
      cudaError_t status = fetch(runtime_, stream_, call, argument, allocation_.data() + argument.start);
      if (status == cudaSuccess) status = runtime_.cudaStreamSynchronize(stream_);
      if (status != cudaSuccess) return status;
    }
    return cudaSuccess;
  }

 private:
  /// Copying fewer bytes than this takes less time than one more call of the runtime.
  static constexpr std::size_t worth_a_call = std::size_t{1} << 16;

  /// Places the far arguments. Each also has a small copy in the image, which the target never sees. Copying
  /// that back restores the gaps between the argument's pieces.
  void upload_far(const Call& call, std::vector<std::byte*>& storages) {
    constexpr std::size_t alignment = 256;
    far_.clear();
    std::size_t end = 0;
    std::vector<Piece> pieces;
    for (std::size_t i = 0; i < storages.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (!argument.far) continue;
      far_.emplace_back(i, end);
      for (const Piece& piece : pieces_of(argument))
        pieces.push_back({piece.near, end + piece.far, piece.bytes});
      end += (argument.far->storage_bytes() + alignment - 1) / alignment * alignment;
    }
    // A target writes every row of an output, unused or not, and in folded memory they would overlap.
    const bool unfolded = std::ranges::any_of(call.arguments(), [&](const Call::Argument& argument) {
      return argument.far && argument.role == Role::output && rows_before(call, argument.name) > 0;
    });
    if (!unfolded || unfolded_.bytes() != end) unfolded_ = {};
    if (folded_ && (unfolded || far_.empty())) folded_->release_if_scarce();
    if (far_.empty()) return;

    runtime_.require(runtime_.cudaStreamSynchronize(stream_));
    if (unfolded) {
      if (unfolded_.bytes() != end) {
        require_room_for_far(end);
        unfolded_.replace(runtime_, end);
      }
    } else {
      if (!folded_) folded_.emplace();
      folded_->fit(end, pieces);
    }
    far_base_ = unfolded ? unfolded_.data() : folded_->data();
    runtime_.require(runtime_.cudaMemsetAsync(far_base_, 0, unfolded ? end : folded_->period(), stream_));
    for (const auto& [index, start] : far_) {
      storages[index] = far_base_ + start;
      send(runtime_, stream_, call, call.arguments()[index], storages[index]);
    }
  }

  void grow(const Call::Image& image) {
    const std::size_t bytes = std::min(image.before.size(), image.after.size());
    pinned_before_.reset();
    pinned_after_.reset();
    allocation_.replace(runtime_, bytes);
    pinned_before_ = pin(runtime_, image.before.data(), bytes);
    pinned_after_ = pin(runtime_, image.after.data(), bytes);
  }

  const Runtime& runtime_;
  cudaStream_t stream_;
  Allocation allocation_;
  LargeTensors large_{runtime_, stream_};
  Pinned pinned_before_{nullptr, nullptr};
  Pinned pinned_after_{nullptr, nullptr};
  std::optional<FoldedMemory> folded_;
  Allocation unfolded_;  // Many gigabytes, which are given back at the first call that does not need them.
  std::byte* far_base_ = nullptr;
  std::vector<std::pair<std::size_t, std::size_t>>
      far_;  // Each far argument's index, and its start after far_base_.
};

/// Rows that start on 16-byte boundaries and have gaps between them are a slice of a wider buffer. Its last
/// row has a gap too, so a kernel may load the whole vector in which that row ends.
std::size_t allocation_bytes(const Call::Argument& argument) {
  constexpr std::size_t vector = 16;
  const Layout& layout = argument.target_layout();
  const std::size_t bytes = argument.far ? argument.far->storage_bytes() : argument.bytes;
  if (argument.role == Role::output || layout.shape.size() != 2 || layout.strides[0] <= layout.shape[1])
    return bytes;
  const auto stride = static_cast<std::size_t>(layout.strides[0]) * size_of(layout.dtype);
  const auto offset = static_cast<std::size_t>(layout.offset) * size_of(layout.dtype);
  return (stride | offset) % vector == 0 ? (bytes + vector - 1) / vector * vector : bytes;
}

class ExactMemory final : public DeviceMemory {
 public:
  ExactMemory(const Runtime& runtime, cudaStream_t stream) : runtime_(runtime), stream_(stream) {}

  void upload(const Call& call, std::vector<std::byte*>& storages) override {
    release_misfits(call);
    for (std::size_t i = 0; i < storages.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (argument.on_host) continue;
      const std::size_t bytes = allocation_bytes(argument);
      if (allocations_[i].bytes() != bytes) allocations_[i].replace(runtime_, bytes);
      storages[i] = allocations_[i].data();
      if (bytes == 0) continue;
      if (argument.fill || argument.far) {
        const auto fill = static_cast<int>(argument.fill.value_or(std::byte{0}));
        runtime_.require(runtime_.cudaMemsetAsync(storages[i], fill, bytes, stream_));
      }
      if (!argument.fill) send(runtime_, stream_, call, argument, storages[i]);
    }
  }

  cudaError_t download(const Call& call) override {
    for (std::size_t i = 0; i < allocations_.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (argument.on_host || argument.scratch || argument.bytes == 0) continue;
      if (argument.far) {
        // The gaps between its pieces were never on the device.
        const Call::Image& image = call.device_image();
        std::memcpy(image.after.data() + argument.start, image.before.data() + argument.start,
                    argument.bytes);
      }
      const cudaError_t status = fetch(runtime_, stream_, call, argument, allocations_[i].data());
      if (status != cudaSuccess) return status;
    }
    return cudaSuccess;
  }

 private:
  /// Frees the allocations that this call cannot reuse, and then checks that its far tensors will fit.
  void release_misfits(const Call& call) {
    allocations_.resize(call.arguments().size());
    std::size_t far_bytes = 0;
    for (std::size_t i = 0; i < allocations_.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      const std::size_t bytes = argument.on_host ? 0 : allocation_bytes(argument);
      if (allocations_[i].bytes() == bytes) continue;
      allocations_[i] = {};
      if (argument.far) far_bytes += bytes;
    }
    require_room_for_far(far_bytes);
  }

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
