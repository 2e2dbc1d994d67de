#include "kernels/kv/prefix/block_pool.hpp"

namespace warpsift::kernels::kv {

BlockPool::BlockPool(int64_t blocks) : blocks_(blocks) {
  for (int64_t block = 0; block < blocks; ++block)
    blocks_[block].place = unheld_.insert(unheld_.end(), block);
}

std::optional<int64_t> BlockPool::share(const BlockHash& hash) {
  const auto found = published_.find(hash);
  if (found == published_.end()) return std::nullopt;
  hold(found->second);
  return found->second;
}

int64_t BlockPool::take() {
  const int64_t block = unheld_.front();
  if (std::optional<BlockHash>& hash = blocks_[block].hash) {
    published_.erase(*hash);
    hash.reset();
  }
  hold(block);
  return block;
}

void BlockPool::publish(int64_t block, const BlockHash& hash) {
  if (published_.try_emplace(hash, block).second) blocks_[block].hash = hash;
}

void BlockPool::release(int64_t block) {
  Block& state = blocks_[block];
  if (--state.holders > 0) return;
  // A block that can never be a hit is reused before any that can.
  unheld_.splice(state.hash ? unheld_.end() : unheld_.begin(), held_, state.place);
}

void BlockPool::hold(int64_t block) {
  if (blocks_[block].holders++ == 0) held_.splice(held_.end(), unheld_, blocks_[block].place);
}

}  // namespace warpsift::kernels::kv
