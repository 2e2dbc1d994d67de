#include "radix.cuh"

void top_k(const Call& call, const Options& options) {
  const Tensor scores = call["scores"];
  with_float_type(scores, [&](auto element) {
    using T = decltype(element);
    require(flashinfer::sampling::TopKDispatch<T, int>(
        scores.data<T>(), call["indices"].data<int>(), call["values"].data<T>(), scores.size(0),
        call["top_k"].scalar<int>(), scores.size(1), row_states(call), options.sorted, options.deterministic,
        flashinfer::sampling::TopKTieBreak(options.tie_break), call.stream(), options.dsa_graph_safe));
  });
}

size_t top_k_workspace(const Call&) { return scratch_bytes; }
