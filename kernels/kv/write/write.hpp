// Scatters keys and values into a paged cache.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace warpsift::kernels::kv {

/// Keys or values, [tokens, heads, head_size]. Strides count elements, and a head's row is dense.
struct TokenRows {
  const void* data;
  int64_t token_stride;
  int64_t head_stride;
};

/// Two tensors of [blocks, block_size, heads, head_size] with the same strides, in any order in memory.
struct PagedCache {
  void* keys;
  void* values;
  int64_t block_size;
  int64_t block_stride;
  int64_t slot_stride;
  int64_t head_stride;
};

struct WriteParams {
  TokenRows key;
  TokenRows value;
  PagedCache cache;
  /// Has block * block_size + offset for each token. A token with a negative slot is skipped.
  const void* slots;
  bool slots_are_int64;
  /// On the device, or null. Tokens from this one on are skipped, and their slots are not read.
  const int32_t* real_tokens;
  int64_t tokens;  ///< The length of `slots`.
  int64_t heads;
  int64_t head_size;
  int element_bytes;  ///< 2 or 4.
};

/// Enqueues the write. It allocates nothing and does not wait, so it may be captured in a graph.
cudaError_t write_paged(const WriteParams& params, cudaStream_t stream);

}  // namespace warpsift::kernels::kv
