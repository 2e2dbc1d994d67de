#include "reference/dispatcher/permute/reference.hpp"

#include <algorithm>

namespace warpsift::dispatcher {

int64_t real_rows_of_rank(int64_t real_tokens, int64_t sp_rank, int64_t tokens) {
  return std::clamp<int64_t>(real_tokens - sp_rank * tokens, 0, tokens);
}

Buckets sort_into_buckets(const RankView& view) {
  Buckets buckets;
  buckets.pairs.resize(view.local_experts);
  for (int64_t pair = 0; pair < view.real_rows * view.top_k; ++pair) {
    const int64_t expert = view.expert_ids[pair];
    if (!view.expert_map.empty()) {
      if (expert >= 0 && view.expert_map[expert] >= 0) buckets.pairs[view.expert_map[expert]].push_back(pair);
    } else if (expert >= view.first_expert && expert < view.first_expert + view.local_experts) {
      buckets.pairs[expert - view.first_expert].push_back(pair);
    }
  }

  buckets.offsets.push_back(0);
  for (const std::vector<int64_t>& bucket : buckets.pairs) {
    const int64_t tiles = (std::ssize(bucket) + view.alignment - 1) / view.alignment;
    buckets.offsets.push_back(buckets.offsets.back() + tiles * view.alignment);
  }
  return buckets;
}

}  // namespace warpsift::dispatcher
