#include "harness/run/features.hpp"

#include <xxhash.h>

namespace warpsift {

void Features::note(std::string_view name, int64_t bucket) {
  if (!wanted()) return;
  // Set, not counted: libFuzzer would take each new count for news, and keep a case for every batch height.
  counters_[XXH3_64bits_withSeed(name.data(), name.size(), static_cast<uint64_t>(bucket)) %
            counters_.size()] = 1;
}

}  // namespace warpsift
