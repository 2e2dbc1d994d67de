#include "emulator/runtime/fatbin.hpp"

#include <fmt/format.h>

#include "emulator/device_code.hpp"
#include "emulator/machine/fault.hpp"
#include "emulator/runtime/device.hpp"

namespace warpsift::emulator {

Architecture architecture_of_loaded_code() {
  uint32_t newest_common = newest_architecture;
  uint32_t needed = 0;
  std::vector<std::vector<device_code::Image>> units;
  for (const device_code::LoadedUnit& unit : device_code::loaded_units()) {
    std::vector<device_code::Image> images = device_code::images_of(unit.wrapper);
    std::erase_if(images, [](const device_code::Image& image) {
      return !image.is_ptx || image.architecture > newest_architecture || !has_kernels(image);
    });
    if (images.empty()) continue;
    const auto [oldest, newest] = std::ranges::minmax(images, {}, &device_code::Image::architecture);
    newest_common = std::min(newest_common, newest.architecture);
    needed = std::max(needed, oldest.architecture);
    units.push_back(std::move(images));
  }

  const uint32_t gpu = std::max(newest_common, needed);
  uint32_t oldest_code = gpu;
  for (const std::vector<device_code::Image>& images : units) {
    if (const auto chosen = device_code::newest_for(gpu, true, images))
      oldest_code = std::min(oldest_code, chosen->architecture);
  }
  return {gpu, oldest_code};
}

std::string_view ptx_of(const void* wrapper, uint32_t gpu) {
  if (!device_code::is_whole_program(wrapper))
    unsupported("its device code was linked from several units; build it without -rdc");
  const std::vector<device_code::Image> images = device_code::images_of(wrapper);
  if (images.empty()) unsupported("its device code is in an unknown format; run it on a GPU");
  const std::optional<device_code::Image> ptx = device_code::newest_for(gpu, true, images);
  if (!ptx) {
    unsupported(
        fmt::format("it embeds no PTX for compute_{0} or older; compile it with "
                    "-gencode=arch=compute_{0},code=compute_{0}",
                    gpu));
  }
  if (ptx->compressed) unsupported("its PTX is compressed; compile it with nvcc --no-compress");
  return ptx->bytes.substr(0, ptx->bytes.find('\0'));
}

bool has_device_code(const char* path) {
  return device_code::find_section(path, FATBIN_DATA_SECTION_NAME).has_value();
}

}  // namespace warpsift::emulator
