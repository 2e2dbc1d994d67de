#include <stdexcept>

#include "harness/worker/device.hpp"

namespace warpsift {
namespace {

/// The target works directly on the image of the call's result.
class HostDevice final : public Device {
 public:
  DeviceInfo info() const override { return {"cpu", "host memory", "", false}; }

  void upload(const Call& call, std::vector<std::byte*>& storages) override {
    call.mirror();
    for (std::size_t i = 0; i < storages.size(); ++i) {
      const Call::Argument& argument = call.arguments()[i];
      if (!argument.on_host) storages[i] = call.device_image().after.data() + argument.start;
    }
  }

  std::optional<Failure> download(const Call&, const std::function<void()>&) override { return std::nullopt; }

  std::optional<Failure> capture(const std::function<void()>&) override {
    throw std::logic_error("host memory has no graphs");
  }
  void replay() override { throw std::logic_error("host memory has no graphs"); }
};

}  // namespace

std::unique_ptr<Device> host_device() { return std::make_unique<HostDevice>(); }

}  // namespace warpsift
