#include "draws.cuh"

size_t chain_speculative_sampling_workspace(const Call& call) { return call["tokens"].size(0) * sizeof(int); }

void chain_speculative_sampling(const Call& call, const Options& options) {
  const Tensor drafts = call["draft_probs"];
  // The kernel adds to both counts, so they start at 0. FlashInfer calls the op's `accepted` "emitted".
  int* const independently_accepted = call["workspace"].data<int>();
  int* const emitted = call["accepted"].data<int>();
  for (int* count : {independently_accepted, emitted}) {
    if (drafts.size(0) == 0) break;
    require(cudaMemsetAsync(count, 0, chain_speculative_sampling_workspace(call), call.stream()));
  }
  RandomStream(call).launch(flashinfer::sampling::ChainSpeculativeSampling<float, int>, options,
                            drafts.data<float>(), call["draft_tokens"].data<int>(),
                            call["target_probs"].data<float>(), call["tokens"].data<int>(),
                            independently_accepted, emitted, drafts.size(0), drafts.size(1), drafts.size(2));
}
