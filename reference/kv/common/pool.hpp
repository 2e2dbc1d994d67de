#pragma once

#include <cstdint>
#include <optional>

namespace warpsift::kv {

/// The slots of a paged cache.
struct Pool {
  int64_t blocks = 1;
  int64_t block_size = 1;
  std::optional<int64_t> dummy_block;    ///< Absorbs unwanted writes; what it holds is unspecified.
  std::optional<int64_t> reserved_slot;  ///< Padding tokens point to it, but attention may still read it.

  int64_t slots() const { return blocks * block_size; }
  bool has_block(int64_t block) const { return block >= 0 && block < blocks; }
  /// Whether a token with this slot is stored for a request to read, and not discarded.
  bool keeps(int64_t slot) const {
    return slot >= 0 && slot / block_size != dummy_block && slot != reserved_slot;
  }
};

}  // namespace warpsift::kv
