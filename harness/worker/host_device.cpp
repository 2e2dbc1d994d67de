#include <sys/mman.h>

#include <cstring>
#include <stdexcept>

#include "harness/run/address_limit.hpp"
#include "harness/run/pieces.hpp"
#include "harness/worker/device.hpp"
#include "model/address_space.hpp"

namespace warpsift {
namespace {

/// Unmapped addresses come before a far tensor, so that an offset which wrapped below 0 faults and harms
/// nothing.
constexpr std::size_t unmapped_prefix = std::size_t{16} << 30;

/// The storage of a far tensor: zeros that cost nothing until they are touched.
class FarStorage {
 public:
  explicit FarStorage(std::size_t bytes)
      : addresses_(unmapped_prefix + AddressRange::rounded_up(bytes) + AddressRange::granule) {
    require_room_for_far(bytes);
    if (!addresses_.map(unmapped_prefix, bytes)) end_case_without_memory();
    madvise(data(), bytes, MADV_NOHUGEPAGE);
  }

  std::byte* data() const { return addresses_.data() + unmapped_prefix; }

 private:
  AddressRange addresses_;
};

/// The target works directly on the call's `after` image. Only far arguments get storage of their own.
class HostDevice final : public Device {
 public:
  DeviceInfo info() const override { return {"cpu", "host memory", "", false}; }

  void upload(const Call& call, std::vector<std::byte*>& storages) override {
    call.mirror();
    far_.clear();
    far_.resize(storages.size());
    for (std::size_t i = 0; i < storages.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (!argument.on_host) storages[i] = call.device_image().after.data() + argument.start;
      if (!argument.far) continue;
      far_[i] = std::make_unique<FarStorage>(argument.far->storage_bytes());
      for (const Piece& piece : pieces_of(argument))
        std::memcpy(far_[i]->data() + piece.far, storages[i] + piece.near, piece.bytes);
      storages[i] = far_[i]->data();
    }
  }

  std::optional<Failure> download(const Call& call, const std::function<void()>&) override {
    for (std::size_t i = 0; i < far_.size(); ++i) {
      if (!far_[i]) continue;
      const Call::Argument& argument = call.arguments()[i];
      std::byte* const after = call.device_image().after.data() + argument.start;
      for (const Piece& piece : pieces_of(argument))
        std::memcpy(after + piece.near, far_[i]->data() + piece.far, piece.bytes);
    }
    return std::nullopt;
  }

  std::optional<Failure> capture(const std::function<void()>&) override {
    throw std::logic_error("host memory has no graphs");
  }
  void replay() override { throw std::logic_error("host memory has no graphs"); }

 private:
  std::vector<std::unique_ptr<FarStorage>> far_;  // By argument; null for one that is not far.
};

}  // namespace

std::unique_ptr<Device> host_device() { return std::make_unique<HostDevice>(); }

}  // namespace warpsift
