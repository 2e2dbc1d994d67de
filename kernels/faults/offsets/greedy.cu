// A plain, correct greedy sampler of dense rows that `indices` names, on which faults are planted. A warp
// reduces one row.
#include <warpsift/plugin.hpp>

namespace warpsift::kernels {
namespace {

constexpr int lanes = 32;

__global__ void greedy_kernel(const float* logits, const int* indices, int vocab, int* tokens) {
  const int row = indices[blockIdx.x];
  const float* const scores = logits + int64_t{row} * vocab;
  float top = -INFINITY;
  int best = INT32_MAX;
  const auto offer = [&](float score, int token) {
    if (score < top || (score == top && token > best)) return;
    top = score;
    best = token;
  };
  for (int token = threadIdx.x; token < vocab; token += lanes) offer(scores[token], token);
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const float score = __shfl_xor_sync(~0U, top, distance);
    offer(score, __shfl_xor_sync(~0U, best, distance));
  }
  if (threadIdx.x == 0) tokens[blockIdx.x] = best;
}

void greedy_call(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  const plugin::Tensor indices = call["indices"];
  greedy_kernel<<<indices.size(0), lanes, 0, call.stream()>>>(logits.data<float>(), indices.data<int>(),
                                                              logits.size(1), call["tokens"].data<int>());
  plugin::require(cudaGetLastError());
}

}  // namespace

plugin::Entry sampler_greedy() {
  constexpr const char* contract = R"({
    "arguments": ["top_k", "indices"], "layouts": ["far"], "limits": {"top_k": {"max": 1}},
    "top_k_off": "never", "greedy": "first_argmax", "capturable": true
  })";
  return {"sampler.sample", "sampler.sample", contract, greedy_call};
}

}  // namespace warpsift::kernels
