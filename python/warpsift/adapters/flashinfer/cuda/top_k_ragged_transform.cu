#include "ragged.cuh"

void top_k_ragged_transform(const Call& call, const Options& options) {
  select_ragged(call, options, /*through_table=*/false, [&](const Ragged& r) {
    return flashinfer::sampling::TopKRaggedTransformDispatch<float, int>(
        r.scores, r.indices, r.offsets, r.lengths, r.starts, r.rows, r.top_k, r.vocab, row_states(call),
        options.deterministic, flashinfer::sampling::TopKTieBreak(options.tie_break), call.stream(),
        options.dsa_graph_safe);
  });
}

size_t top_k_ragged_transform_workspace(const Call& call) { return Ragged::workspace(call); }
