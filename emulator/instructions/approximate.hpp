#pragma once

#include <string_view>

#include "emulator/machine/program.hpp"

namespace warpsift::emulator {

/// The handler of a float32 instruction with .approx or .full, such as "ex2" or "div.approx"; null if there
/// is no such instruction.
Handler approximate_handler(std::string_view name, bool ftz);

}  // namespace warpsift::emulator
