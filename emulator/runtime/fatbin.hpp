// The containers in which nvcc embeds device code.
#pragma once

#include <string_view>

namespace warpsift::emulator {

/// The newest PTX in a fat binary that the emulated GPU can run. Throws an `unsupported` Fault that gives the
/// remedy if there is none. `wrapper` is what nvcc's start-up code passes to __cudaRegisterFatBinary.
std::string_view ptx_of(const void* wrapper);

/// Whether the ELF file at `path` holds fat binaries.
bool has_device_code(const char* path);

}  // namespace warpsift::emulator
