#include "reference/dispatcher/align.hpp"

#include <algorithm>

namespace warpsift::dispatcher {

BlockList align_to_blocks(std::span<const int64_t> expert_ids, std::span<const int64_t> local_numbers,
                          int64_t block_size, bool keep_foreign) {
  std::vector<int64_t> bucket_of_pair;
  for (const int64_t id : expert_ids) {
    const bool expert = id >= 0 && id < std::ssize(local_numbers);
    bucket_of_pair.push_back(!expert ? -1 : keep_foreign ? id : local_numbers[id]);
  }
  const int64_t buckets = keep_foreign ? std::ssize(local_numbers) : std::ranges::max(local_numbers) + 1;

  BlockList list{sort_into_buckets({.expert_ids = bucket_of_pair,
                                    .real_rows = std::ssize(bucket_of_pair),
                                    .local_experts = buckets,
                                    .alignment = block_size})};
  for (int64_t bucket = 0; bucket < buckets; ++bucket) {
    list.block_experts.resize(list.buckets.offsets[bucket + 1] / block_size,
                              keep_foreign ? local_numbers[bucket] : bucket);
  }
  return list;
}

}  // namespace warpsift::dispatcher
