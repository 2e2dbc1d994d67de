#pragma once

#include <chrono>

namespace warpsift {

using Seconds = std::chrono::duration<double>;
using Clock = std::chrono::steady_clock;

/// The moment that lies `time` from now.
inline Clock::time_point deadline_in(Seconds time) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

}  // namespace warpsift
