// Chooses the PTX that the emulator runs, and with it the architecture that the emulator presents.
#pragma once

#include <cstdint>
#include <string_view>

namespace warpsift::emulator {

/// The architecture of the emulated GPU, such as 90.
struct Architecture {
  uint32_t gpu;
  uint32_t oldest_code;  ///< Lower than `gpu` only if no one architecture suits all translation units.
};

/// The newest architecture for which every loaded translation unit has PTX. If one unit needs a GPU that is
/// newer than another's PTX, it is the oldest GPU that can run them all.
Architecture architecture_of_loaded_code();

/// The newest PTX in a fat binary that a GPU of that architecture can run. Throws an `unsupported` Fault that
/// gives the remedy if there is none. `wrapper` is what nvcc's start-up code passes to
/// __cudaRegisterFatBinary.
std::string_view ptx_of(const void* wrapper, uint32_t gpu);

/// Whether the ELF file at `path` holds fat binaries.
bool has_device_code(const char* path);

}  // namespace warpsift::emulator
