#include "draws.cuh"

void top_k_sampling_from_probs(const Call& call, const Options& options) {
  const Draws d(call, "probs");
  const Setting<int> k(call["top_k"]);
  // The launcher declares its array of k as float, and the kernel reads it as int.
  d.launch(flashinfer::sampling::TopKSamplingFromProb<float, int>, options, d.input, d.tokens, d.valid,
           d.indices, reinterpret_cast<float*>(k.array), d.count, k.value);
}

size_t top_k_sampling_from_probs_workspace(const Call& call) { return Draws::workspace(call); }
