// Formats and throws the faults of a running kernel.
#pragma once

#include <span>
#include <string_view>

#include "emulator/machine/fault.hpp"
#include "emulator/machine/races.hpp"
#include "emulator/machine/warp.hpp"

namespace warpsift::emulator {

/// Throws a fault with the message "KERNEL at FILE:LINE: thread T of block B `what`".
[[noreturn]] void fail(warpsift_emulator_fault kind, const Warp& warp, int lane, const Op& op,
                       std::string_view what);

/// Lanes wait at a collective op for others that wait elsewhere.
[[noreturn]] void fail_unmet_collective(const Warp& warp, const Path& waiting);

/// Lanes of one warp wait at different barriers.
[[noreturn]] void fail_split_barrier(const Warp& warp, const Path& one, const Path& other);

/// Every warp of a block waits at a barrier that cannot complete.
[[noreturn]] void fail_unmet_barrier(std::span<const Warp* const> warps);

/// The launch has used up its step budget.
[[noreturn]] void fail_out_of_steps(const Warp& warp);

/// A lane takes part in a collective op whose mask leaves it out.
[[noreturn]] void fail_outside_mask(const Warp& warp, int lane, const Op& op, Mask mask);

/// A lane's mask names another lane, whose own mask is different.
[[noreturn]] void fail_other_mask(const Warp& warp, int lane, const Op& op, int other, const Mask* masks);

/// A programmatic dependent touches what the grid before it wrote, without having waited for that.
[[noreturn]] void fail_early_access(const Warp& warp, int lane, const Op& op, uintptr_t address, bool writes);

/// The fault of a programmatic dependent that never waits, where the grid before it is unknown.
Fault missing_wait_fault(const Grid& grid);

/// The fault of two accesses that nothing orders.
Fault race_fault(const Grid& grid, const Race& race);

}  // namespace warpsift::emulator
