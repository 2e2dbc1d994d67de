// How a case ends when its tensors do not fit in the process's address space.
#pragma once

#include <cstddef>

#include "model/verdict.hpp"

namespace warpsift {

/// Ends the case as not runnable, with a reason that names any limit on address space.
[[noreturn]] void end_case_without_memory();

/// Ends the case as not runnable unless the limit on address space allows `bytes` more for far tensors, and
/// then still leaves the target room to work.
void require_room_for_far(std::size_t bytes);

/// Whether `require_room_for_far` ended the case.
bool lacks_room_for_far(const Verdict& verdict);

}  // namespace warpsift
