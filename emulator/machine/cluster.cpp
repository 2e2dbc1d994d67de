#include "emulator/machine/cluster.hpp"

#include <algorithm>

namespace warpsift::emulator {

void Cluster::start(Grid& grid, uint64_t index) {
  const Dim3 extents = grid.launch.cluster;
  grid_ = &grid;
  phases = 0;
  position = grid.launch.clusters().position(index);
  order_.resize(extents.volume());
  for (uint32_t rank = 0; rank < order_.size(); ++rank) {
    if (rank == blocks_.size()) blocks_.push_back(std::make_unique<Block>());
    const Dim3 within = extents.position(rank);
    order_[rank] = rank;
    blocks_[rank]->cluster = this;
    blocks_[rank]->rank = rank;
    blocks_[rank]->start(grid, {position.x * extents.x + within.x, position.y * extents.y + within.y,
                                position.z * extents.z + within.z});
  }
}

Progress Cluster::run_round() {
  grid_->random.shuffle(order_);
  bool all_finished = true;
  bool all_poll = true;
  for (const uint32_t rank : order_) {
    if (blocks_[rank]->finished()) continue;
    const Progress progress = blocks_[rank]->run_round();
    all_finished = all_finished && progress == Progress::finished;
    all_poll = all_poll && progress == Progress::polling;
  }
  if (all_finished) return Progress::finished;
  return all_poll ? Progress::polling : Progress::running;
}

Block& Cluster::owner_of(const std::byte* address) {
  return **std::ranges::find_if(blocks_, [&](const auto& block) { return block->holds(address); });
}

void Cluster::advance_barrier() {
  for (const uint32_t rank : order_) {
    for (const Warp& warp : blocks_[rank]->warps()) {
      if ((warp.live & ~warp.at_cluster_barrier) != 0) return;
    }
  }
  for (const uint32_t rank : order_) {
    for (Warp& warp : blocks_[rank]->warps()) warp.at_cluster_barrier = 0;
  }
  ++phases;
}

}  // namespace warpsift::emulator
