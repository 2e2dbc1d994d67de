#include "radix.cuh"

void top_k_mask_logits(const Call& call, const Options&) {
  const Tensor logits = call["logits"];
  const Setting<int> k(call["top_k"]);
  with_float_type(logits, [&](auto element) {
    using T = decltype(element);
    require(flashinfer::sampling::RadixTopKMaskLogitsMultiCTA<T, int>(
        logits.data<T>(), call["out"].data<T>(), k.array, logits.size(0), k.value, logits.size(1),
        row_states(call), call.stream()));
  });
}

size_t top_k_mask_logits_workspace(const Call&) { return scratch_bytes; }
