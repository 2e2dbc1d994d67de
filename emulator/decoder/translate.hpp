#pragma once

#include "emulator/decoder/module.hpp"

namespace warpsift::emulator {

/// Decodes a kernel and the functions that it calls. An instruction that the emulator lacks becomes an op
/// that reports it, so a kernel is refused only if a thread gets there.
Program translate(Module& module, const ptx::Function& kernel);

}  // namespace warpsift::emulator
