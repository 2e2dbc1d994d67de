#pragma once

#include "emulator/machine/block.hpp"

namespace warpsift::emulator {

/// Blocks that start together and can reach each other's shared memory. Usually it is a single block.
class Cluster {
 public:
  /// Starts this object as cluster `index` of the grid.
  void start(Grid& grid, uint64_t index);

  /// Gives each block a round, in a shuffled order.
  Progress run_round();

  /// The block of this rank; null if there is none or it has exited.
  Block* running_block(uint32_t rank) {
    return rank < order_.size() && !blocks_[rank]->finished() ? blocks_[rank].get() : nullptr;
  }

  const Block& first_block() const { return *blocks_[0]; }

  /// The block in whose shared memory a host address lies.
  Block& owner_of(const std::byte* address);

  /// Starts the barrier's next phase if every thread that has not exited has arrived.
  void advance_barrier();

  Dim3 position;
  uint64_t phases = 0;  ///< The completed phases of its barrier.

 private:
  Grid* grid_ = nullptr;
  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<uint32_t> order_;
};

}  // namespace warpsift::emulator
