#pragma once

#include <cstdint>
#include <span>

namespace warpsift::kernels::kv {

/// A hash of a full block's tokens and of all the tokens before them.
struct BlockHash {
  uint64_t low = 0;
  uint64_t high = 0;

  bool operator==(const BlockHash&) const = default;
};

/// The hash of the block that holds `tokens` and follows the block `parent`. A first block follows
/// `BlockHash{}`.
BlockHash hash_block(const BlockHash& parent, std::span<const int64_t> tokens);

}  // namespace warpsift::kernels::kv
