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

void fail_race(const Warp& warp, const Op& op, uint32_t offset, Touch earlier, Touch later) {
  constexpr std::string_view does[] = {"reads", "writes", "writes", "atomically updates"};
  constexpr std::string_view did[] = {"read", "wrote", "wrote", "atomically updated"};
  const Program& program = warp.grid->program;
  const SharedArray* array = &program.shared_windows[Program::dynamic_window];
  for (const SharedArray& candidate : program.shared_windows) {
    if (offset - candidate.offset < candidate.bytes) array = &candidate;
  }
  const bool same_warp = earlier.thread / warp_size == later.thread / warp_size;
  fail(WARPSIFT_EMULATOR_RACE, warp, later.thread % warp_size, op,
       fmt::format("{} byte {} of {}, which {} {} at {} with no {} between", does[later.kind],
                   offset - array->offset, array->name, thread_name(warp, earlier.thread), did[earlier.kind],
                   program.sites[earlier.site], same_warp ? "__syncwarp or barrier" : "barrier"));
}

}  // namespace warpsift::emulator
