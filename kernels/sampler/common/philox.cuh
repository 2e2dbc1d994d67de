#pragma once

#include <cstdint>

namespace warpsift::kernels::sampler {

/// The first 64 bits of Philox4x32-10 (Salmon and others, 2011) with `seed` as key and `offset` as counter.
__device__ inline uint64_t philox(uint64_t seed, uint64_t offset) {
  uint2 key{static_cast<uint32_t>(seed), static_cast<uint32_t>(seed >> 32)};
  uint4 state{static_cast<uint32_t>(offset), static_cast<uint32_t>(offset >> 32), 0, 0};
#pragma unroll
  for (int round = 0; round < 10; ++round) {
    const uint64_t left = uint64_t{0xD2511F53} * state.x;
    const uint64_t right = uint64_t{0xCD9E8D57} * state.z;
    state = {static_cast<uint32_t>(right >> 32) ^ state.y ^ key.x, static_cast<uint32_t>(right),
             static_cast<uint32_t>(left >> 32) ^ state.w ^ key.y, static_cast<uint32_t>(left)};
    key = {key.x + 0x9E3779B9, key.y + 0xBB67AE85};
  }
  return static_cast<uint64_t>(state.y) << 32 | state.x;
}

}  // namespace warpsift::kernels::sampler
