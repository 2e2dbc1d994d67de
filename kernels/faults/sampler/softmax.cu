// A correct base for faults: a softmax with a temperature, a warp per row, which keeps the row in shared
// memory.
#include <warpsift/plugin.hpp>

#include "kernels/faults/sampler/warp.cuh"

namespace warpsift::kernels::sampler {
namespace {

__global__ void softmax(const float* logits, const float* temperature, int vocab, float* out) {
  extern __shared__ float cache[];
  logits += size_t{blockIdx.x} * vocab;
  out += size_t{blockIdx.x} * vocab;
  float top = -INFINITY;
  for (int i = lane_id(); i < vocab; i += warp_size) top = fmaxf(top, cache[i] = logits[i]);
  top = warp_max(top);

  const auto weight = [&](float logit) { return expf((logit - top) / temperature[blockIdx.x]); };
  double sum = 0;
  for (int i = lane_id(); i < vocab; i += warp_size) sum += weight(cache[i]);
  const float total = warp_total(sum);

  for (int tile = 0; tile < vocab; tile += warp_size) {
    const int i = tile + lane_id();
    const float logit = i < vocab ? cache[i] : -INFINITY;
    if (i < vocab) out[i] = weight(logit) / total;
  }
}

void run(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  softmax<<<logits.size(0), warp_size, logits.size(1) * sizeof(float), call.stream()>>>(
      logits.data<float>(), call["temperature"].data<float>(), logits.size(1), call["out"].data<float>());
  plugin::require(cudaGetLastError());
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry cached_softmax() {
  return {"sampler.filter", "sampler.filter",
          R"({"arguments": ["temperature"], "output": "probabilities", "logit_range": "moderate",
              "limits": {"vocab": {"max": 8192}}, "capturable": true, "repeatable": true, "batch_invariant": true})",
          sampler::run};
}

}  // namespace warpsift::kernels
