#include "ragged.cuh"

void top_k_page_table_transform(const Call& call, const Options& options) {
  select_ragged(call, options, /*through_table=*/true, [&](const Ragged& r) {
    return flashinfer::sampling::TopKPageTableTransformDispatch<float, int>(
        r.scores, r.indices, r.table, r.width, r.lengths, r.starts, /*row_to_batch=*/nullptr, r.rows, r.top_k,
        r.width, row_states(call), options.deterministic,
        flashinfer::sampling::TopKTieBreak(options.tie_break), call.stream(), options.dsa_graph_safe);
  });
}

size_t top_k_page_table_transform_workspace(const Call& call) { return Ragged::workspace(call); }
