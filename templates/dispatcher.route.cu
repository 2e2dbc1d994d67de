// A warpsift target for dispatcher.route. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/routing.md for the arguments.
#include <warpsift/plugin.hpp>

/// A thread routes one token. It picks top_k experts one at a time, in descending order of logit.
__global__ void route_kernel(const float* logits, int* expert_ids, float* weights, size_t tokens, int experts,
                             int top_k) {
  const size_t token = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (token >= tokens) return;
  const float* const row = logits + token * experts;
  const auto before = [row](int a, int b) { return row[a] > row[b] || (row[a] == row[b] && a < b); };
  int last = -1;
  for (size_t pair = token * top_k; pair < (token + 1) * top_k; ++pair) {
    int best = -1;
    for (int expert = 0; expert < experts; ++expert) {
      if ((last < 0 || before(last, expert)) && (best < 0 || before(expert, best))) best = expert;
    }
    expert_ids[pair] = last = best;
    weights[pair] = 1 / (1 + expf(-row[best]));
  }
}

void route(const warpsift::plugin::Call& call) {
  const auto logits = call["logits"];
  route_kernel<<<(logits.size(0) + 63) / 64, 64, 0, call.stream()>>>(
      logits.data<float>(), call["expert_ids"].data<int>(), call["weights"].data<float>(), logits.size(0),
      logits.size(1), call["top_k"].scalar<int>());
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"route", "dispatcher.route",
                 R"({"scoring": "sigmoid", "ranks": "logits", "ties": "lowest_id", "capturable": true})",
                 route})
