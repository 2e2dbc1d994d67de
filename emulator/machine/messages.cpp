#include "emulator/machine/messages.hpp"

#include <fmt/format.h>

#include "emulator/machine/block.hpp"

namespace warpsift::emulator {
namespace {

std::string describe(Dim3 position, Dim3 extents) {
  if (extents.z > 1) return fmt::format("({}, {}, {})", position.x, position.y, position.z);
  if (extents.y > 1) return fmt::format("({}, {})", position.x, position.y);
  return std::to_string(position.x);
}

std::string thread_name(const Warp& warp, uint32_t thread) {
  const Dim3 extents = warp.grid->launch.block;
  return "thread " + describe(extents.position(thread), extents);
}

std::string thread_name(const Warp& warp, const Path& path) {
  return thread_name(warp, warp.thread(first_lane(path.lanes)));
}

const std::string& site_of(const Warp& warp, const Path& path) {
  return warp.grid->program.sites[path.op->site];
}

[[noreturn]] void fail(warpsift_emulator_fault kind, const Warp& warp, const Path& path,
                       std::string_view what) {
  fail(kind, warp, first_lane(path.lanes), *path.op, what);
}

std::string shared_place(const Program& program, uintptr_t offset) {
  const SharedArray* array = &program.shared_windows[Program::dynamic_window];
  for (const SharedArray& candidate : program.shared_windows) {
    if (offset - candidate.offset < candidate.bytes) array = &candidate;
  }
  return fmt::format("byte {} of {}", offset - array->offset, array->name);
}

std::string global_place(const Grid& grid, uintptr_t address) {
  const Region& region = *grid.memory.find(address);
  return fmt::format("byte {} of {} of {} bytes", address - region.begin,
                     region.kind == Region::variable ? "a device variable" : "an allocation", region.bytes);
}

uint32_t barrier_of(const Warp& warp) {
  const Path& path = warp.paths[0];
  return warp.row<uint32_t>(path.op->slot[barrier_id])[first_lane(path.lanes)];
}

}  // namespace

void fail(warpsift_emulator_fault kind, const Warp& warp, int lane, const Op& op, std::string_view what) {
  const Grid& grid = *warp.grid;
  throw Fault(kind, fmt::format("{} at {}: {} of block {} {}", grid.program.name, grid.program.sites[op.site],
                                thread_name(warp, warp.thread(lane)),
                                describe(warp.block->position, grid.launch.grid), what));
}

void fail_unmet_collective(const Warp& warp, const Path& waiting) {
  Mask named = 0;
  for_each_lane(waiting.lanes,
                [&](int lane) { named |= warp.row<Mask>(waiting.op->slot[collective_members])[lane]; });
  Path absent = waiting;
  for (int i = 0; i < warp.path_count; ++i) {
    const Mask lanes = warp.paths[i].lanes & named & ~waiting.lanes;
    if (lanes != 0) absent = {warp.paths[i].op, lanes};
  }
  fail(WARPSIFT_EMULATOR_DIVERGENT_BARRIER, warp, waiting,
       fmt::format("waits for the lanes of mask {:#010x}, but {} waits at {}", named,
                   thread_name(warp, absent), site_of(warp, absent)));
}

void fail_split_barrier(const Warp& warp, const Path& one, const Path& other) {
  fail(WARPSIFT_EMULATOR_DIVERGENT_BARRIER, warp, one,
       fmt::format("waits at this barrier, but {} of the same warp waits at another, at {}",
                   thread_name(warp, other), site_of(warp, other)));
}

void fail_unmet_barrier(std::span<const Warp* const> warps) {
  const Warp& first = *warps.front();
  for (const Warp* other : warps) {
    if (barrier_of(*other) == barrier_of(first)) continue;
    fail(WARPSIFT_EMULATOR_DIVERGENT_BARRIER, first, first.paths[0],
         fmt::format("waits at barrier {} while {} waits at barrier {}, at {}; neither can complete",
                     barrier_of(first), thread_name(*other, other->paths[0]), barrier_of(*other),
                     site_of(*other, other->paths[0])));
  }
  fail(WARPSIFT_EMULATOR_NO_PROGRESS, first, first.paths[0],
       "waits at a barrier for more threads than the block has");
}

void fail_out_of_steps(const Warp& warp) {
  Path busy = warp.paths[0];
  for (int i = 0; i < warp.path_count; ++i) {
    if (warp.paths[i].state == Path::ready && (busy.state != Path::ready || warp.paths[i].op < busy.op)) {
      busy = warp.paths[i];
    }
  }
  fail(WARPSIFT_EMULATOR_NO_PROGRESS, warp, busy,
       fmt::format("is still running, and no block has ended within the budget of {} warp instructions",
                   warp.grid->settings.step_budget));
}

void fail_outside_mask(const Warp& warp, int lane, const Op& op, Mask mask) {
  fail(WARPSIFT_EMULATOR_DIVERGENT_BARRIER, warp, lane, op,
       fmt::format("takes part with the mask {:#010x}, which leaves out its own lane", mask));
}

void fail_other_mask(const Warp& warp, int lane, const Op& op, int other, const Mask* masks) {
  fail(WARPSIFT_EMULATOR_DIVERGENT_BARRIER, warp, lane, op,
       fmt::format("names the lanes of mask {:#010x}, but {} names those of {:#010x}", masks[lane],
                   thread_name(warp, warp.thread(other)), masks[other]));
}

void fail_early_access(const Warp& warp, int lane, const Op& op, uintptr_t address, bool writes) {
  fail(WARPSIFT_EMULATOR_EARLY_ACCESS, warp, lane, op,
       fmt::format("{} {} before any griddepcontrol.wait, and the kernel before it may still be writing that",
                   writes ? "writes" : "reads", global_place(*warp.grid, address)));
}

Fault missing_wait_fault(const Grid& grid) {
  return {WARPSIFT_EMULATOR_EARLY_ACCESS,
          fmt::format("{} is launched as a programmatic dependent and never executes griddepcontrol.wait, so "
                      "it may read its inputs before the kernel ahead of it has written them",
                      grid.program.name)};
}

Fault race_fault(const Grid& grid, const Race& race) {
  const auto verb = [](const Stamp& stamp, bool past) {
    if (stamp.kind < Stamp::write) return past ? "read" : "reads";
    if (stamp.kind == Stamp::atomic) return past ? "atomically updated" : "atomically updates";
    if (stamp.kind == Stamp::pending) return past ? "began to copy" : "begins to copy";
    return past ? "wrote" : "writes";
  };
  const auto name = [&](const Stamp& stamp, bool with_block) {
    const Launch& launch = grid.launch;
    const std::string thread = "thread " + describe(launch.block.position(stamp.thread()), launch.block);
    return with_block ? thread + " of block " + describe(launch.grid.position(stamp.block()), launch.grid)
                      : thread;
  };
  const auto& [earlier, later, shared, word, other_value] = race;
  const uintptr_t place = word + std::countr_zero(static_cast<unsigned>(earlier.bytes & later.bytes));
  const bool same_block = earlier.block() == later.block();
  const bool pending = earlier.kind == Stamp::pending;
  const char* missing = !same_block ? "release and acquire" : "barrier";
  if (same_block && earlier.warp() == later.warp()) missing = "__syncwarp or barrier";
  if (pending) missing = "wait for the copy";
  return {pending  ? WARPSIFT_EMULATOR_PENDING_COPY
          : shared ? WARPSIFT_EMULATOR_RACE
                   : WARPSIFT_EMULATOR_GLOBAL_RACE,
          fmt::format("{} at {}: {} {} {}, which {} {} at {} with no {} between", grid.program.name,
                      grid.program.sites[later.site], name(later, true), verb(later, false),
                      shared ? shared_place(grid.program, place) : global_place(grid, place),
                      name(earlier, !same_block), verb(earlier, true), grid.program.sites[earlier.site],
                      missing)};
}

}  // namespace warpsift::emulator
