#include "draws.cuh"

void sampling_from_logits(const Call& call, const Options& options) {
  const Draws d(call, "logits");
  d.launch(flashinfer::sampling::SamplingFromLogits<float, int>, options, d.input, d.tokens, d.indices,
           d.count);
}

size_t sampling_from_logits_workspace(const Call& call) { return Draws::workspace(call); }
