#include "draws.cuh"

void sampling_from_probs(const Call& call, const Options& options) {
  const Draws d(call, "probs");
  d.launch(flashinfer::sampling::SamplingFromProb<float, int>, options, d.input, d.tokens, d.valid, d.indices,
           d.count);
}

size_t sampling_from_probs_workspace(const Call& call) { return Draws::workspace(call); }
