// All that warpsift needs: a function that calls the launcher, and a contract.
#include <warpsift/plugin.hpp>

cudaError_t gumbel_sample(const float* logits, const int64_t* seeds, int* tokens, int rows, int vocab,
                          cudaStream_t stream);

void sample(const warpsift::plugin::Call& call) {
  const auto logits = call["logits"];
  warpsift::plugin::require(gumbel_sample(logits.data<float>(), call["seeds"].data<int64_t>(),
                                          call["tokens"].data<int>(), logits.size(0), logits.size(1),
                                          call.stream()));
}

// Beside a huge logit the noise would be rounded away, so the kernel promises only moderate ones.
WARPSIFT_PLUGIN({"gumbel", "sampler.sample",
                 R"({"arguments": ["seeds"], "logit_range": "moderate", "capturable": true})", sample})
