#include "pages.cuh"

void append_paged_mla_kv_cache(const Call& call, const Options&) {
  const Tensor latent = call["latent"];
  const Tensor rope = call["rope"];
  const Tensor latent_cache = call["latent_cache"];
  const Tensor rope_cache = call["rope_cache"];
  const Tensor lengths = call["last_page_lengths"];
  const int64_t latent_strides[]{latent_cache.stride(0), latent_cache.stride(1), 1};
  const int64_t rope_strides[]{rope_cache.stride(0), rope_cache.stride(1), 1};
  with_cache_type(latent, [&](auto element) {
    using T = decltype(element);
    const flashinfer::paged_kv_mla_t<T, int> pages(
        latent_cache.size(1), latent.size(1), rope.size(1), lengths.size(0), latent_cache.data<T>(),
        latent_strides, rope_cache.data<T>(), rope_strides, call["page_ids"].data<int>(),
        call["page_indptr"].data<int>(), lengths.data<int>());
    require(flashinfer::AppendPagedKVMlaCache(
        pages, latent.data<T>(), rope.data<T>(), call["batch_indices"].data<int>(),
        call["positions"].data<int>(), latent.size(0), latent.stride(0), rope.stride(0), call.stream()));
  });
}

size_t append_paged_mla_kv_cache_workspace(const Call&) { return 0; }
