// Tells whether the runs that `merge` was given belong together.
#pragma once

#include "harness/supervisor/storage/history.hpp"

namespace warpsift {

/// Throws InputError unless the runs are shards of one night. They must be sorted by `shard_index`.
void require_one_night(std::span<const Run> runs, const std::filesystem::path& corpus);

/// Notes in the corpus that these runs made a whole night, so that none of them is mistaken for part of the
/// next night.
void mark_merged(std::span<const Run> runs, const std::filesystem::path& corpus);

/// The run's number among its night's shards, or 0 if it is not a shard.
int64_t shard_index(const Run& run);

}  // namespace warpsift
