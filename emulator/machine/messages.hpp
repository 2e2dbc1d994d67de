// Words the faults of a running kernel, and throws them.
#pragma once

#include <span>
#include <string_view>

#include "emulator/machine/fault.hpp"
#include "emulator/machine/races.hpp"
#include "emulator/machine/warp.hpp"

namespace warpsift::emulator {

/// "KERNEL at FILE:LINE: thread T of block B `what`".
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

/// Two threads touched the byte at `offset` of the block's shared memory.
[[noreturn]] void fail_race(const Warp& warp, const Op& op, uint32_t offset, Touch earlier, Touch later);

}  // namespace warpsift::emulator
