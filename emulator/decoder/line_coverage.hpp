// Which lines of CUDA source have run. The interpreter records only which ways each branch has gone, and the
// rest follows from the flow graph.
#pragma once

#include <functional>

#include "emulator/machine/program.hpp"

namespace warpsift::emulator {

/// Visits the lines of the blocks that have run for the first time since the last call, some more than once.
void take_run_lines(const Program& program, const std::function<void(ptx::SourceLine)>& visit);

}  // namespace warpsift::emulator
