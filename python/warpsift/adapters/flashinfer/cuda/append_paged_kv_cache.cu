#include "pages.cuh"

void append_paged_kv_cache(const Call& call, const Options&) {
  const Tensor key = call["key"];
  const Tensor value = call["value"];
  const Tensor cache = call["key_cache"];
  const Tensor lengths = call["last_page_lengths"];
  // FlashInfer wants the strides in the order of its layout's name.
  const bool head_major = call["head_major"].scalar<bool>();
  const int64_t strides[]{cache.stride(0), cache.stride(head_major ? 2 : 1), cache.stride(head_major ? 1 : 2),
                          1};
  with_cache_type(key, [&](auto element) {
    using T = decltype(element);
    const flashinfer::paged_kv_t<T, int> pages(
        cache.size(2), cache.size(1), cache.size(3), lengths.size(0),
        head_major ? flashinfer::QKVLayout::kHND : flashinfer::QKVLayout::kNHD, cache.data<T>(),
        call["value_cache"].data<T>(), strides, call["page_ids"].data<int>(), call["page_indptr"].data<int>(),
        lengths.data<int>());
    const cudaError_t status = flashinfer::AppendPagedKVCache(
        pages, key.data<T>(), value.data<T>(), call["batch_indices"].data<int>(),
        call["positions"].data<int>(), key.size(0), key.stride(0), key.stride(1), value.stride(0),
        value.stride(1), call.stream());
    // A thread copies 16 bytes of a head, or 1/32 of a long head.
    if (status != cudaSuccess && key.size(1) * std::min<int64_t>(key.size(2) * sizeof(T) / 16, 32) > 1024) {
      throw warpsift::plugin::Declined("a token's heads need more than the 1,024 threads of a block");
    }
    require(status);
  });
}

size_t append_paged_kv_cache_workspace(const Call&) { return 0; }
