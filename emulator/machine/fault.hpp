#pragma once

#include <stdexcept>
#include <string>

#include "emulator/control.h"

namespace warpsift::emulator {

/// Stops a launch.
struct Fault : std::runtime_error {
  Fault(warpsift_emulator_fault why, const std::string& message) : std::runtime_error(message), kind(why) {}
  warpsift_emulator_fault kind;
};

/// Throws the fault for something that the emulator lacks.
[[noreturn]] inline void unsupported(const std::string& message) {
  throw Fault(WARPSIFT_EMULATOR_UNSUPPORTED, message);
}

}  // namespace warpsift::emulator
