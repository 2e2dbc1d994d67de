#include "draws.cuh"

void top_k_top_p_sampling_from_probs(const Call& call, const Options& options) {
  const Draws d(call, "probs");
  const Setting<int> k(call["top_k"]);
  const Setting<float> p(call["top_p"]);
  d.launch(flashinfer::sampling::TopKTopPSamplingFromProb<float, int>, options, d.input, k.array, p.array,
           d.tokens, d.valid, d.indices, d.count, k.value, p.value);
}

size_t top_k_top_p_sampling_from_probs_workspace(const Call& call) { return Draws::workspace(call); }
