#pragma once

#include <cstdint>

#include "model/verdict.hpp"

namespace warpsift {

/// Prints how a case ended, for a worker that has no supervisor. Returns the exit code.
int show_verdict(const Verdict& verdict, int64_t runs);

}  // namespace warpsift
