#include <sys/mman.h>

#include <cstring>
#include <stdexcept>

#include "harness/run/launcher.hpp"
#include "harness/run/pieces.hpp"
#include "harness/worker/device.hpp"

namespace warpsift {
namespace {

/// Zeros that cost nothing until they are touched.
std::shared_ptr<std::byte> far_storage(std::size_t bytes) {
  // Dead addresses come first, so that an offset which wrapped below 0 faults and harms nothing.
  constexpr std::size_t dead = std::size_t{16} << 30;
  void* const mapping =
      mmap(nullptr, dead + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping != MAP_FAILED) {
    std::shared_ptr<std::byte> storage(static_cast<std::byte*>(mapping) + dead,
                                       [=](std::byte*) { munmap(mapping, dead + bytes); });
    madvise(storage.get(), bytes, MADV_NOHUGEPAGE);
    if (mprotect(storage.get(), bytes, PROT_READ | PROT_WRITE) == 0) return storage;
  }
  throw CaseEnded{{Outcome::not_runnable, {}, "out of address space for a far tensor"}};
}

/// The target works directly on the image of the call's result, but for far arguments.
class HostDevice final : public Device {
 public:
  DeviceInfo info() const override { return {"cpu", "host memory", "", false}; }

  void upload(const Call& call, std::vector<std::byte*>& storages) override {
    call.mirror();
    far_.assign(storages.size(), nullptr);
    for (std::size_t i = 0; i < storages.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (!argument.on_host) storages[i] = call.device_image().after.data() + argument.start;
      if (!argument.far) continue;
      far_[i] = far_storage(argument.far->storage_bytes());
      for (const Piece& piece : pieces_of(argument))
        std::memcpy(far_[i].get() + piece.far, storages[i] + piece.near, piece.bytes);
      storages[i] = far_[i].get();
    }
  }

  std::optional<Failure> download(const Call& call, const std::function<void()>&) override {
    for (std::size_t i = 0; i < far_.size(); ++i) {
      if (!far_[i]) continue;
      const Call::Argument& argument = call.arguments()[i];
      std::byte* const after = call.device_image().after.data() + argument.start;
      for (const Piece& piece : pieces_of(argument))
        std::memcpy(after + piece.near, far_[i].get() + piece.far, piece.bytes);
    }
    return std::nullopt;
  }

  std::optional<Failure> capture(const std::function<void()>&) override {
    throw std::logic_error("host memory has no graphs");
  }
  void replay() override { throw std::logic_error("host memory has no graphs"); }

 private:
  std::vector<std::shared_ptr<std::byte>> far_;  // By argument; null for one that is not far.
};

}  // namespace

std::unique_ptr<Device> host_device() { return std::make_unique<HostDevice>(); }

}  // namespace warpsift
