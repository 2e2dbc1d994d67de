// A correct base for faults: a top-p mask that sorts each row and adds up its probabilities, a warp per row.
#include <warpsift/plugin.hpp>

#include "kernels/faults/sampler/warp.cuh"

namespace warpsift::kernels::sampler {
namespace {

/// A bitonic sort, largest first. Every exchange has one direction, so any length will do.
__device__ void sort(float* values, int count) {
  for (int run = 2; run / 2 < count; run *= 2) {
    for (int distance = run / 2; distance > 0; distance /= 2) {
      __syncwarp();
      for (int i = lane_id(); i < count; i += warp_size) {
        const int other = i ^ (distance == run / 2 ? run - 1 : distance);
        if (other < i || other >= count || values[i] >= values[other]) continue;
        const float smaller = values[i];
        values[i] = values[other];
        values[other] = smaller;
      }
    }
  }
  __syncwarp();
}

__global__ void mask(const float* logits, const float* top_p, int vocab, float* sorted, float* out) {
  logits += size_t{blockIdx.x} * vocab;
  sorted += size_t{blockIdx.x} * vocab;
  out += size_t{blockIdx.x} * vocab;
  for (int i = lane_id(); i < vocab; i += warp_size) sorted[i] = logits[i];
  sort(sorted, vocab);

  double sum = 0;
  for (int i = lane_id(); i < vocab; i += warp_size) sum += expf(sorted[i] - sorted[0]);
  const float total = warp_total(sum);
  const float p = top_p[blockIdx.x];
  int last = 0;
  for (float reached = 0; last < vocab; ++last) {
    reached += expf(sorted[last] - sorted[0]) / total;
    if (reached >= p) break;
  }
  const float cut = p < 1 ? sorted[min(last, vocab - 1)] : -INFINITY;
  for (int i = lane_id(); i < vocab; i += warp_size) out[i] = logits[i] >= cut ? logits[i] : -INFINITY;
}

void run(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  mask<<<logits.size(0), warp_size, 0, call.stream()>>>(logits.data<float>(), call["top_p"].data<float>(),
                                                        logits.size(1), call["workspace"].data<float>(),
                                                        call["out"].data<float>());
  plugin::require(cudaGetLastError());
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry sorted_top_p() {
  return {"sampler.filter", "sampler.filter",
          R"({"arguments": ["top_p"], "top_p_ties": "keep_all", "top_p_edge": "reach", "summation": "serial",
              "workspace": "garbage", "limits": {"vocab": {"max": 32768}}, "capturable": true, "repeatable": true,
              "batch_invariant": true})",
          sampler::run, [](const plugin::Call& call) {
            return call["logits"].size(0) * call["logits"].size(1) * sizeof(float);
          }};
}

}  // namespace warpsift::kernels
