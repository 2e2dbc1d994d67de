// The bits of keys, values and caches. Saved cases depend on them: they never change.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "generators/kv/storage.hpp"

namespace warpsift::kv {

/// What padding tokens hold.
enum class Garbage {
  zeros,  ///< Zeros, with the addresses that they would have if they were real.
  stale,  ///< The values and addresses that they would have if they were real.
  wild,   ///< Any bits; past a count, also addresses that are out of range or belong to real tokens.
};
constexpr auto names(Garbage) { return std::array{"zeros", "stale", "wild"}; }

/// The rows of one half of a cache, whichever argument holds it.
struct CacheView {
  std::byte* data;
  int64_t block_bytes;  ///< From one block to the next, and likewise below.
  int64_t slot_bytes;
  int64_t head_bytes;

  /// `cache` has the layout `cache_layout(half)` or `joint_cache_layout()`.
  CacheView(const Storage& storage, const Tensor& cache, Half half);

  std::byte* row(int64_t block, int64_t offset, int64_t head) const {
    return data + block * block_bytes + offset * slot_bytes + head * head_bytes;
  }
};

/// Fills the keys or the values, of which the first `real` are not padding.
void fill_source(const Storage& storage, Half half, int64_t real, Garbage garbage, const Tensor& source);

/// Fills half of a cache with what it holds before the write.
void fill_cache(const Storage& storage, Half half, const CacheView& cache);

}  // namespace warpsift::kv
