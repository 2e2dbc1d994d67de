// The definition of dispatcher.permute: which pairs each local expert gets, and where its bucket lies.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace warpsift::dispatcher {

/// How many of a sequence-parallel rank's `tokens` rows are real, when the whole step has `real_tokens`.
int64_t real_rows_of_rank(int64_t real_tokens, int64_t sp_rank, int64_t tokens);

/// The router's choices, as one expert-parallel rank sees them.
struct RankView {
  std::span<const int64_t> expert_ids;  ///< By pair: `token * top_k + slot`.
  int64_t top_k = 1;
  int64_t real_rows = 0;
  int64_t first_expert = 0;
  int64_t local_experts = 1;
  int64_t alignment = 1;
  std::span<const int64_t> expert_map = {};  ///< If not empty, it replaces `first_expert`.
};

/// What every correct permutation has in common.
struct Buckets {
  /// The pairs of each local expert, in ascending order. A kernel may hold them in any order.
  std::vector<std::vector<int64_t>> pairs;
  std::vector<int64_t> offsets;  ///< Each bucket's first row, then the number of used rows.
};

/// Sorts the pairs of real rows by local expert.
Buckets sort_into_buckets(const RankView& view);

}  // namespace warpsift::dispatcher
