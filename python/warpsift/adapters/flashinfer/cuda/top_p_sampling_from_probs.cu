#include "draws.cuh"

void top_p_sampling_from_probs(const Call& call, const Options& options) {
  const Draws d(call, "probs");
  const Setting<float> p(call["top_p"]);
  d.launch(flashinfer::sampling::TopPSamplingFromProb<float, int>, options, d.input, d.tokens, d.valid,
           d.indices, p.array, d.count, p.value);
}

size_t top_p_sampling_from_probs_workspace(const Call& call) { return Draws::workspace(call); }
