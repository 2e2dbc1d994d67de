#include "harness/run/features.hpp"

#include <xxhash.h>

#include "harness/run/situation_log.hpp"

namespace warpsift {

void Features::record(std::string_view name, int64_t bucket, bool counted) {
  const uint64_t key = XXH3_64bits_withSeed(name.data(), name.size(), static_cast<uint64_t>(bucket));
  // The counter is set and not incremented. libFuzzer would take each new count for new coverage, and keep a
  // case for every batch height.
  if (!counters_.empty()) counters_[key % counters_.size()] = 1;
  if (log_ != nullptr) log_->add(key, name, bucket, counted);
}

}  // namespace warpsift
