#pragma once

#include "emulator/machine/launch.hpp"
#include "emulator/machine/races.hpp"
#include "emulator/machine/random.hpp"
#include "emulator/machine/warp.hpp"

namespace warpsift::emulator {

/// What the blocks of a running launch share.
struct Grid {
  const Launch& launch;
  const Program& program;
  const Memory& memory;
  const Settings& settings;
  RaceDetector& races;
  Random random;
  std::string printed;  ///< A launch may run more than once, and prints only once.
  bool waited = false;  ///< Some thread has executed griddepcontrol.wait.
  uint64_t steps = 0;
  uint64_t steps_at_progress = 0;  ///< `steps` when a block last ended, or left a wait for other blocks.
};

/// A resident thread block: its warps, their barriers and their shared memory.
class Block {
 public:
  static constexpr uint32_t barrier_ids = 16;

  /// Starts this object as the block at `place` in the grid, with every thread at the first op.
  void start(Grid& grid, Dim3 place);

  /// Gives each warp that can run one turn, in a shuffled order.
  Progress run_round();

  std::byte* shared() { return reinterpret_cast<std::byte*>(shared_.data()); }

  bool holds(const std::byte* address) {
    return address >= shared() && address < shared() + shared_.size() * sizeof(Row);
  }

  std::span<Warp> warps() { return {warps_.data(), order_.size()}; }
  bool finished() const { return live_ == 0; }

  Cluster* cluster = nullptr;
  uint32_t rank = 0;  ///< Within its cluster.
  Dim3 position;
  uint32_t serial = 0;  ///< Its linear index in the grid, cut to the bits that a Stamp holds.
  BlockOrder order;
  std::vector<SharedWord> shadow;
  /// The bulk copies that signal an mbarrier in its shared memory and have not been waited for.
  std::vector<std::pair<const std::byte*, PendingCopy>> bulk_copies;

 private:
  /// A bit for each warp.
  using WarpSet = uint32_t;

  struct Barrier {
    WarpSet waiting = 0;
    uint32_t arrived = 0;   ///< The warps that have arrived, with or without waiting.
    uint32_t expected = 0;  ///< The warps that it needs, or 0 for all.
    uint32_t voters = 0;
    uint32_t true_votes = 0;
    std::unique_ptr<WarpOrder> passed_on;  ///< The ordering that a barrier of only some warps passes on.
  };

  /// Detects a spin-wait in which a thread polls and the block then meets at a barrier, as Triton's do.
  struct BarrierSpin {
    static constexpr uint32_t longest_loop = 8;  ///< In rounds.
    /// A spinning block runs in only one round out of this many.
    static constexpr uint32_t slowdown = 16;

    uint32_t polls = 0;
    uint32_t quiet_rounds = longest_loop;  ///< The rounds since a warp that had polled reached a barrier.
    uint32_t skipped = 0;

    bool detected() const { return polls >= 3; }
  };

  void arrive(Warp& warp);
  void release_if_complete(Barrier& barrier);

  BarrierSpin spin_;
  std::vector<Warp> warps_;
  std::vector<uint8_t> order_;
  WarpSet live_ = 0;
  WarpSet waiting_ = 0;
  std::array<Barrier, barrier_ids> barriers_;
  std::vector<Row> registers_;
  std::vector<Row> shared_;
  std::vector<Row> frames_;
};

}  // namespace warpsift::emulator
