#include "reference/dispatcher/align/reference.hpp"

#include <algorithm>

namespace warpsift::dispatcher {

BlockList align_to_blocks(std::span<const int64_t> expert_ids, std::span<const int64_t> local_numbers,
                          int64_t block_size, ExtraBuckets extra) {
  std::vector<int64_t> labels;
  if (extra.first) labels.push_back(-1);
  const int64_t first_expert = std::ssize(labels);
  const int64_t experts = extra.foreign ? std::ssize(local_numbers) : std::ranges::max(local_numbers) + 1;
  for (int64_t e = 0; e < experts; ++e) labels.push_back(extra.foreign ? local_numbers[e] : e);
  if (extra.last) labels.push_back(-1);

  const int64_t left_over = extra.first ? 0 : extra.last ? experts : -1;
  std::vector<int64_t> bucket_of_pair;
  for (const int64_t id : expert_ids) {
    const bool in_model = id >= 0 && id < std::ssize(local_numbers);
    const int64_t expert = !in_model ? -1 : extra.foreign ? id : local_numbers[id];
    bucket_of_pair.push_back(expert < 0 ? left_over : first_expert + expert);
  }

  BlockList list{sort_into_buckets({.expert_ids = bucket_of_pair,
                                    .real_rows = std::ssize(bucket_of_pair),
                                    .local_experts = std::ssize(labels),
                                    .alignment = block_size})};
  for (std::size_t bucket = 0; bucket < labels.size(); ++bucket)
    list.block_experts.resize(list.buckets.offsets[bucket + 1] / block_size, labels[bucket]);
  return list;
}

}  // namespace warpsift::dispatcher
