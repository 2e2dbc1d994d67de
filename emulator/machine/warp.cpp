// The interpreter loop. The ready lanes at the lowest op run first. The decoder orders the ops so that this
// makes divergent lanes meet again as early as they can.
#include "emulator/machine/warp.hpp"

#include <span>

#include "emulator/machine/block.hpp"
#include "emulator/machine/messages.hpp"

namespace warpsift::emulator {
namespace {

/// A loop that has read volatile memory this often yields to other threads.
constexpr uint32_t polls_before_yield = 8;

/// So does a loop that has had this many turns, because a spin-wait may use a plain load.
constexpr uint32_t turns_before_yield = 256;

/// The cost of finding a cluster's barrier incomplete, so that a deadlock soon uses up the budget.
constexpr int64_t steps_per_wait = 32;

std::span<Path> paths_of(Warp& warp) { return {warp.paths.data(), static_cast<size_t>(warp.path_count)}; }

void add_path(Warp& warp, const Op* op, Mask lanes, Path::State state) {
  for (Path& path : paths_of(warp)) {
    if (path.op == op && path.state == state) {
      path.lanes |= lanes;
      return;
    }
  }
  warp.paths[warp.path_count++] = {op, lanes, state};
}

/// Removes and returns the ready lanes at the lowest op, if any. `next_ready` becomes the next lowest ready
/// op.
Path take_lowest(Warp& warp, const Op*& next_ready) {
  Path lowest{nullptr, 0, Path::ready};
  for (const Path& path : paths_of(warp)) {
    if (path.state == Path::ready && (lowest.op == nullptr || path.op < lowest.op)) lowest.op = path.op;
  }
  next_ready = nullptr;
  for (int i = warp.path_count; i-- > 0;) {
    const Path path = warp.paths[i];
    if (path.state != Path::ready) continue;
    if (path.op == lowest.op) {
      lowest.lanes |= path.lanes;
      warp.paths[i] = warp.paths[--warp.path_count];
    } else if (next_ready == nullptr || path.op < next_ready) {
      next_ready = path.op;
    }
  }
  return lowest;
}

bool wake_pollers(Warp& warp) {
  bool any = false;
  for (Path& path : paths_of(warp)) {
    if (path.state != Path::polling) continue;
    path.state = Path::ready;
    any = true;
  }
  return any;
}

Mask guarded_lanes(const Op& op, const Warp& warp, Mask lanes) {
  return lanes & (op.guard_negated ? ~warp.predicate(op.guard) : warp.predicate(op.guard));
}

void count_branch(const Grid& grid, const Op* op, Mask lanes, Mask taken) {
  const int ways = (taken != 0 ? went_to_target : 0) | (taken != lanes ? fell_through : 0);
  if ((op->hint & ways) != ways) [[unlikely]] {
    op->hint |= ways;
    grid.program.may_have_new_lines = true;
  }
  const std::span<uint8_t> counters = grid.settings.branch_counters;
  if (counters.empty()) return;
  const auto index = static_cast<uint64_t>(op - grid.program.ops.data());
  const uint64_t edge = ((grid.program.name_hash + index) * 0x9e3779b97f4a7c15) >> 32;
  const auto count = [&](uint64_t position) {
    uint8_t& counter = counters[position & (counters.size() - 1)];
    counter += counter != UINT8_MAX;
  };
  if (taken != 0) count(edge);
  if (taken != lanes) count(edge + 1);
}

/// Runs one path until it waits, exits, splits or catches up with `next_ready`, and returns the steps left.
int64_t run_path(Warp& warp, const Path& path, const Op* next_ready, int64_t steps) {
  const Op* const ops = warp.grid->program.ops.data();
  const Mask lanes = path.lanes;
  const Op* op = path.op;
  Path::State state = Path::ready;
  while (op != next_ready) {
    --steps;
    if (op->flow == Flow::plain) [[likely]] {
      op->run(*op, warp, lanes);
      ++op;
    } else if (op->flow == Flow::branch || op->flow == Flow::jump) {
      const Op* target = ops + op->immediate;
      if (op->flow == Flow::branch) {
        const Mask taken = guarded_lanes(*op, warp, lanes);
        count_branch(*warp.grid, op, lanes, taken);
        if (taken == 0) {
          ++op;
          continue;
        }
        if (taken != lanes) {
          add_path(warp, op + 1, lanes & ~taken, Path::ready);
          add_path(warp, target, taken, Path::ready);
          return steps;
        }
      }
      const bool loops = target <= op;
      op = target;
      if (loops && warp.polls >= polls_before_yield) {
        warp.polls = 0;
        state = Path::polling;
        break;
      }
      if (loops ? steps <= 0 : next_ready != nullptr && op > next_ready) break;
    } else if (op->flow == Flow::guarded) {
      if (const Mask passed = guarded_lanes(*op, warp, lanes); passed != 0) op->run(*op, warp, passed);
      ++op;
    } else if (op->flow == Flow::collective) {
      if (lanes != warp.live && !members_present(*op, warp, lanes)) {
        state = Path::at_collective;
        break;
      }
      run_collective(*op, warp, lanes);
      ++op;
    } else if (op->flow == Flow::await) {
      op->run(*op, warp, lanes);
      if ((warp.predicate(op->slot[0]) & lanes) != 0) {
        steps -= steps_per_wait;
        state = Path::polling;
        break;
      }
      ++op;
    } else if (op->flow == Flow::barrier) {
      state = Path::at_barrier;
      break;
    } else {
      warp.live &= ~lanes;
      return steps;
    }
  }
  add_path(warp, op, lanes, state);
  return steps;
}

/// Returns the reason why a warp has no ready lane.
Progress reason_for_stop(Warp& warp) {
  warp.turns = 0;
  if (warp.live == 0) return Progress::finished;
  if (wake_pollers(warp)) return Progress::polling;
  for (const Path& path : paths_of(warp)) {
    if (path.state == Path::at_collective) fail_unmet_collective(warp, path);
  }
  return Progress::at_barrier;
}

}  // namespace

Progress Warp::run(int64_t steps) {
  int64_t left = steps;
  Progress progress = Progress::running;
  while (left > 0) {
    const Op* next_ready = nullptr;
    if (const Path path = take_lowest(*this, next_ready); path.lanes != 0) {
      left = run_path(*this, path, next_ready, left);
    } else if (!meet_at_collectives(*this)) {
      progress = reason_for_stop(*this);
      break;
    }
  }
  if (progress == Progress::running) {
    wake_pollers(*this);
    if (++turns % turns_before_yield == 0) polls = polls_before_yield;
  }
  grid->steps += static_cast<uint64_t>(steps - left);
  if (grid->steps - grid->steps_at_progress > grid->settings.step_budget && live != 0)
    fail_out_of_steps(*this);
  return progress;
}

}  // namespace warpsift::emulator
