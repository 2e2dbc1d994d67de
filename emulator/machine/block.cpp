#include "emulator/machine/block.hpp"

#include <cstring>
#include <numeric>
#include <utility>

#include "emulator/machine/messages.hpp"

namespace warpsift::emulator {
namespace {

/// Storage only grows, so that starting a block seldom allocates or clears anything.
std::byte* at_least(std::vector<Row>& storage, size_t bytes) {
  const size_t rows = (bytes + sizeof(Row) - 1) / sizeof(Row);
  if (storage.size() < rows) storage.resize(rows);
  return reinterpret_cast<std::byte*>(storage.data());
}

uint32_t scalar(const Warp& warp, const Path& path, int slot) {
  return warp.row<uint32_t>(path.op->slot[slot])[first_lane(path.lanes)];
}

/// Moves a warp past its barrier, with the outcome of the vote if the barrier took one.
void leave_barrier(Warp& warp, uint32_t voters, uint32_t true_votes) {
  for (int i = 0; i < warp.path_count; ++i) {
    Path& path = warp.paths[i];
    const Slot result = path.op->slot[barrier_result];
    if (path.op->mode == barrier_count) {
      for_each_lane(path.lanes, [&](int lane) { warp.row<uint32_t>(result)[lane] = true_votes; });
    } else if (path.op->mode == barrier_all || path.op->mode == barrier_any) {
      const bool passed = path.op->mode == barrier_all ? true_votes == voters : true_votes != 0;
      warp.set_predicate(result, path.lanes, passed ? all_lanes : 0);
    }
    path = {path.op + 1, path.lanes, Path::ready};
  }
}

}  // namespace

void Block::start(Grid& grid, Dim3 place) {
  spin_ = {};
  const Program& program = grid.program;
  const auto threads = static_cast<uint32_t>(grid.launch.block.volume());
  const uint32_t warp_count = (threads + warp_size - 1) / warp_size;
  const Dim3 extents = grid.launch.grid;
  position = place;
  serial = (place.x + extents.x * (place.y + extents.y * place.z)) % (1U << (32 - Stamp::thread_bits));

  const size_t shared_bytes =
      program.shared_windows[Program::dynamic_window].offset + grid.launch.dynamic_shared_bytes;
  fill_with_garbage(at_least(shared_, shared_bytes), shared_bytes);
  shadow.resize(std::max(shadow.size(), (shared_bytes + 3) / 4));
  bulk_copies.clear();

  const size_t register_bytes = program.register_rows * sizeof(Row);
  const size_t frame_bytes = size_t{program.local_bytes} * warp_size;
  std::byte* registers = at_least(registers_, warp_count * register_bytes);
  std::byte* frames = at_least(frames_, warp_count * frame_bytes);
  fill_with_garbage(frames, warp_count * frame_bytes);
  // Constants are never written: the decoder gives every result a register.
  auto* constants = reinterpret_cast<std::byte*>(const_cast<Row*>(program.constants.data()));

  if (warps_.size() < warp_count) warps_.resize(warp_count);
  for (uint32_t i = 0; i < warp_count; ++i) {
    Warp& warp = warps_[i];
    const uint32_t lanes = threads - i * warp_size;
    warp.banks = {registers + i * register_bytes, constants};
    warp.live = lanes >= warp_size ? all_lanes : (Mask{1} << lanes) - 1;
    warp.index = i;
    warp.polls = warp.turns = warp.at_cluster_barrier = 0;
    warp.block = this;
    warp.grid = &grid;
    warp.frames = frames + i * frame_bytes;
    warp.paths[0] = {program.ops.data(), warp.live, Path::ready};
    warp.path_count = 1;
    warp.copies.clear();
    // What an earlier launch left in a register must not decide a result.
    for (const auto& [slot, bytes] : program.read_before_written)
      std::memset(warp.row<std::byte>(slot), 0, bytes);
  }
  order_.resize(warp_count);
  std::iota(order_.begin(), order_.end(), 0);
  live_ = static_cast<WarpSet>((uint64_t{1} << warp_count) - 1);
  waiting_ = 0;
  for (Barrier& barrier : barriers_) barrier = {};
  grid.races.ordering.start(*this);
}

Progress Block::run_round() {
  if (spin_.detected() && ++spin_.skipped % BarrierSpin::slowdown != 0) return Progress::polling;
  Random& random = warps_[0].grid->random;
  random.shuffle(order_);
  const int64_t turn = int64_t{256} << random.below(6);
  bool all_poll = true;
  for (const uint8_t index : order_) {
    if (((live_ & ~waiting_) >> index & 1) == 0) continue;
    const Progress progress = warps_[index].run(turn);
    all_poll = all_poll && progress == Progress::polling;
    if (progress == Progress::at_barrier) {
      arrive(warps_[index]);
    } else if (progress == Progress::finished) {
      live_ &= ~(WarpSet{1} << index);
      if (waiting_ == 0) continue;
      for (Barrier& barrier : barriers_) release_if_complete(barrier);
    }
  }
  if (live_ == 0) return Progress::finished;
  if (live_ == waiting_) {
    std::vector<const Warp*> stuck;
    for_each_lane(live_, [&](int index) { stuck.push_back(&warps_[index]); });
    fail_unmet_barrier(stuck);
  }
  if (spin_.quiet_rounds++ == 0) {
    ++spin_.polls;
  } else if (spin_.quiet_rounds == BarrierSpin::longest_loop) {
    if (spin_.detected()) warps_[0].grid->steps_at_progress = warps_[0].grid->steps;
    spin_.polls = 0;
  }
  return all_poll || spin_.detected() ? Progress::polling : Progress::running;
}

void Block::arrive(Warp& warp) {
  const Path& first = warp.paths[0];
  const uint32_t id = scalar(warp, first, barrier_id);
  if (id >= barrier_ids) {
    fail(WARPSIFT_EMULATOR_TRAP, warp, first_lane(first.lanes), *first.op,
         "names a barrier past the 16 of a block");
  }
  Barrier& barrier = barriers_[id];
  for (int i = 0; i < warp.path_count; ++i) {
    const Path& path = warp.paths[i];
    if (i > 0 && (path.op->aligned || first.op->aligned || scalar(warp, path, barrier_id) != id)) {
      fail_split_barrier(warp, first, path);
    }
    barrier.voters += static_cast<uint32_t>(std::popcount(path.lanes));
    barrier.true_votes +=
        static_cast<uint32_t>(std::popcount(path.lanes & warp.predicate(path.op->slot[barrier_vote])));
  }
  barrier.expected = (scalar(warp, first, barrier_threads) + warp_size - 1) / warp_size;
  ++barrier.arrived;
  if (std::exchange(warp.polls, 0) != 0) spin_.quiet_rounds = 0;
  if (first.op->mode == barrier_arrive || (barrier.expected != 0 && barrier.expected != order_.size())) {
    if (!barrier.passed_on) barrier.passed_on = std::make_unique<WarpOrder>();
    warp.grid->races.ordering.arrive(warp, *barrier.passed_on);
  }
  if (first.op->mode == barrier_arrive) {
    leave_barrier(warp, 0, 0);
  } else {
    barrier.waiting |= WarpSet{1} << warp.index;
    waiting_ |= barrier.waiting;
  }
  release_if_complete(barrier);
}

void Block::release_if_complete(Barrier& barrier) {
  // Hardware does not wait for threads that have exited.
  const bool everyone = barrier.waiting == live_ && barrier.expected <= order_.size();
  if (barrier.arrived == 0 || (!everyone && barrier.arrived != barrier.expected)) return;
  for_each_lane(barrier.waiting,
                [&](int index) { leave_barrier(warps_[index], barrier.voters, barrier.true_votes); });
  Ordering& ordering = warps_[0].grid->races.ordering;
  if (!barrier.passed_on || (everyone && barrier.arrived != barrier.expected)) {
    ordering.sync_block(*this);
  } else {
    for_each_lane(barrier.waiting, [&](int index) { ordering.arrive(warps_[index], *barrier.passed_on); });
    for_each_lane(barrier.waiting, [&](int index) { ordering.depart(warps_[index], *barrier.passed_on); });
  }
  waiting_ &= ~barrier.waiting;
  barrier = {};
}

}  // namespace warpsift::emulator
