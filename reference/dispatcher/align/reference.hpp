// The definition of dispatcher.align: the buckets of a grouped GEMM, and the expert of each of its blocks.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reference/dispatcher/permute/reference.hpp"

namespace warpsift::dispatcher {

/// What every correct block-aligned list has in common.
struct BlockList {
  Buckets buckets;
  std::vector<int64_t> block_experts;  ///< The local expert of each used block, or -1.
};

/// Which buckets a list has besides those of this rank's experts. Their blocks are labelled -1.
struct ExtraBuckets {
  bool foreign = false;  ///< One for each expert of another rank. The experts are then in the model's order.
  bool first = false;    ///< One before all others, for the pairs that no other bucket takes.
  bool last = false;     ///< The same after all others, in place of `first`.
};

/// Sorts the real rows' `expert_ids`, of which those outside the model route nowhere. `local_numbers` gives
/// each expert's number on this rank, or -1.
BlockList align_to_blocks(std::span<const int64_t> expert_ids, std::span<const int64_t> local_numbers,
                          int64_t block_size, ExtraBuckets extra);

}  // namespace warpsift::dispatcher
