// A warpsift target for sampler.verify. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/speculation.md for the arguments.
#include <warpsift/plugin.hpp>

/// One thread for each row accepts drafts, then draws from the residual max(target - draft, 0).
__global__ void verify_kernel(const float* target_probs, const float* draft_probs, const int* draft_tokens,
                              const float* accept_uniforms, const float* draw_uniforms, int* tokens,
                              int drafts, int vocab) {
  const size_t row = blockIdx.x;
  const float* p = target_probs + row * (drafts + 1) * vocab;
  const float* q = draft_probs + row * drafts * vocab;
  int* const out = tokens + row * (drafts + 1);
  int at = 0;
  for (; at < drafts; ++at, p += vocab, q += vocab) {
    const int token = draft_tokens[row * drafts + at];
    if (accept_uniforms[row * drafts + at] * q[token] >= p[token]) break;
    out[at] = token;
  }

  const auto weight = [&](int token) { return at < drafts ? fmaxf(p[token] - q[token], 0) : p[token]; };
  double rest = 0;
  for (int token = 0; token < vocab; ++token) rest += weight(token);
  rest *= draw_uniforms[row];
  out[at] = 0;
  for (int token = 0; token < vocab && rest >= 0; ++token) {
    if (weight(token) > 0) out[at] = token;
    rest -= weight(token);
  }
  while (++at <= drafts) out[at] = -1;
}

void verify(const warpsift::plugin::Call& call) {
  const auto draft_probs = call["draft_probs"];
  verify_kernel<<<draft_probs.size(0), 1, 0, call.stream()>>>(
      call["target_probs"].data<float>(), draft_probs.data<float>(), call["draft_tokens"].data<int>(),
      call["accept_uniforms"].data<float>(), call["draw_uniforms"].data<float>(), call["tokens"].data<int>(),
      draft_probs.size(1), draft_probs.size(2));
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN(
    {"verify", "sampler.verify",
     R"({"arguments": ["draft_probs", "accept_uniforms", "draw_uniforms"], "accept_edge": "exceed",
                     "draw_edge": "exceed", "limits": {"vocab": {"max": 65536}}, "capturable": true})",
     verify})
