#include "ragged.cuh"

void top_k_page_table_transform(const Call& call, const Options& options) {
  namespace sampling = flashinfer::sampling;
  const int64_t stride = call["scores"].stride(0);
  select_ragged(call, options, /*through_table=*/true, [&](const Ragged& r) {
    const auto with = [&](auto policy) {
      return sampling::TopKPageTableTransformDispatch<float, int>(
          r.scores, r.indices, r.table, r.pages, r.lengths, r.starts, r.requests, r.rows, r.top_k, r.vocab,
          row_states(call), options.deterministic, sampling::TopKTieBreak(options.tie_break), call.stream(),
          options.dsa_graph_safe, r.table_starts, policy);
    };
    // FlashInfer makes this choice in its bindings, not in its headers.
    const bool loads_vectors = r.starts == nullptr && !options.dsa_graph_safe;
    const bool misaligned = loads_vectors && reinterpret_cast<uintptr_t>(r.scores) % 16 != 0;
    if (r.page_bits == 0 && r.raw_indices == nullptr && stride == r.vocab && !misaligned) {
      return with(sampling::DirectPageTableKernelPolicy<int>());
    }
    return with(sampling::ConfigurablePageTableKernelPolicy<int>(r.raw_indices, stride, r.page_bits));
  });
}

size_t top_k_page_table_transform_workspace(const Call& call) { return Ragged::workspace(call); }
