// Scatters two parts of each token, of any widths, into paged caches that may be float8.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace warpsift::kernels::kv {

enum class Element { float32, float16, bfloat16, float8_e4m3fn, float8_e5m2 };

/// Keys or values, or MLA's latents or their rotary parts. Strides count elements, and a row is dense.
struct Part {
  const void* source;  ///< [tokens, heads, width].
  int64_t token_stride;
  int64_t source_head_stride;
  void* cache;  ///< [blocks, block_size, heads, width].
  int64_t block_stride;
  int64_t slot_stride;
  int64_t cache_head_stride;
  int64_t width;
  const float* scales;   ///< On the device. Read only when the cache's element is not the source's.
  int64_t scale_stride;  ///< The distance between two heads' scales; 0 if they share one.
};

struct PartsParams {
  Part first;
  Part second;
  Element source;
  Element cache;      ///< The source's, for a bit copy; or float8, which holds source / scale, saturated.
  const void* slots;  ///< block * block_size + offset for each token, or negative to skip it.
  bool slots_are_int64;
  const int32_t* real_tokens;  ///< On the device, or null. Tokens from this one on are skipped.
  int64_t tokens;              ///< The length of `slots`.
  int64_t heads;
  int64_t block_size;
};

/// Enqueues the write. It allocates nothing and does not wait, so it may be captured in a graph.
cudaError_t write_parts(const PartsParams& params, cudaStream_t stream);

}  // namespace warpsift::kernels::kv
