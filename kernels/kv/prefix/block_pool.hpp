#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "kernels/kv/prefix/block_hash.hpp"

namespace warpsift::kernels::kv {

/// Reference-counted blocks. One that nobody holds stays findable by its hash until it is the least recently
/// used. Every operation takes constant time.
class BlockPool {
 public:
  /// Has the ids 0 to `blocks` - 1.
  explicit BlockPool(int64_t blocks);
  // A copy would point into the queues of the original.
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;

  /// The blocks that nobody holds, cached or not.
  int64_t available() const { return static_cast<int64_t>(unheld_.size()); }

  /// Holds the block with this hash, if there is one.
  std::optional<int64_t> share(const BlockHash& hash);
  /// Holds a block to write to, evicting what it cached. One must be available.
  int64_t take();
  /// Makes a held, full block findable, unless another has this hash.
  void publish(int64_t block, const BlockHash& hash);
  void release(int64_t block);

 private:
  using Queue = std::list<int64_t>;

  struct Block {
    int64_t holders = 0;
    std::optional<BlockHash> hash;
    Queue::iterator place;  // In `held_` or `unheld_`; nodes move between them, so nothing allocates.
  };

  struct LowBits {
    std::size_t operator()(const BlockHash& hash) const { return hash.low; }
  };

  void hold(int64_t block);

  std::vector<Block> blocks_;
  Queue held_;
  Queue unheld_;  // The next to be taken is first.
  std::unordered_map<BlockHash, int64_t, LowBits> published_;
};

}  // namespace warpsift::kernels::kv
