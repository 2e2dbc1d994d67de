#include "kernels/kv/prefix/block_hash.hpp"

// Inlined, so that the plugin needs no library but the CUDA runtime.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace warpsift::kernels::kv {

BlockHash hash_block(const BlockHash& parent, std::span<const int64_t> tokens) {
  const XXH128_hash_t own = XXH3_128bits(tokens.data(), tokens.size_bytes());
  const std::array<uint64_t, 4> link{parent.low, parent.high, own.low64, own.high64};
  const XXH128_hash_t chained = XXH3_128bits(link.data(), sizeof(link));
  return {chained.low64, chained.high64};
}

}  // namespace warpsift::kernels::kv
