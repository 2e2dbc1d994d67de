#include "draws.cuh"

void min_p_sampling_from_probs(const Call& call, const Options& options) {
  const Draws d(call, "probs");
  const Setting<float> p(call["min_p"]);
  d.launch(flashinfer::sampling::MinPSamplingFromProb<float, int>, options, d.input, p.array, d.tokens,
           d.valid, d.indices, d.count, p.value);
}

size_t min_p_sampling_from_probs_workspace(const Call& call) { return Draws::workspace(call); }
