#include "bench/kernels/flashinfer_append.hpp"

#include <flashinfer/page.cuh>

namespace warpsift::bench {

cudaError_t flashinfer_append(const FlashInferAppend& a, cudaStream_t stream) {
  const auto typed = [](void* data) { return static_cast<nv_bfloat16*>(data); };
  const flashinfer::paged_kv_t<nv_bfloat16, int32_t> cache(
      a.heads, a.block_size, a.head_size, a.requests, flashinfer::QKVLayout::kNHD, typed(a.key_cache),
      typed(a.value_cache), a.blocks, a.block_starts, /*last_page_len=*/nullptr);
  const size_t row = static_cast<size_t>(a.heads) * a.head_size;
  return flashinfer::AppendPagedKVCache(cache, typed(a.key), typed(a.value), a.request_of_token,
                                        a.position_of_token, a.tokens, row, a.head_size, row, a.head_size,
                                        stream);
}

}  // namespace warpsift::bench
