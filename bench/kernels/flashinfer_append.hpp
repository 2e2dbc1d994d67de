// FlashInfer's paged KV append, behind a header that is quick to compile.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace warpsift::bench {

/// An append of dense bfloat16 [tokens, heads, head_size] rows to an NHD cache. Pointers are on the device.
struct FlashInferAppend {
  int tokens, heads, head_size, block_size, requests;
  void* key;
  void* value;
  void* key_cache;
  void* value_cache;
  int32_t* blocks;        ///< Every request's blocks, one request after another.
  int32_t* block_starts;  ///< [requests + 1], into `blocks`.
  int32_t* request_of_token;
  int32_t* position_of_token;
};

/// Enqueues the append on a stream.
cudaError_t flashinfer_append(const FlashInferAppend& append, cudaStream_t stream);

}  // namespace warpsift::bench
