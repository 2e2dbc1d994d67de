// A correct base for faults: a top-k mask of logits or probabilities that bisects for its cut, a warp per
// row.
#include <warpsift/plugin.hpp>

#include "kernels/faults/sampler/warp.cuh"

namespace warpsift::kernels::sampler {
namespace {

/// The k-th largest value, or `dropped` if fewer than k lie above that.
__device__ float find_cut(const float* row, int vocab, int k, float dropped) {
  float low = INFINITY;
  float high = -INFINITY;
  for (int i = lane_id(); i < vocab; i += warp_size) {
    if (row[i] > -INFINITY) low = fminf(low, row[i]);
    high = fmaxf(high, row[i]);
  }
  low = fmaxf(warp_min(low) - 1, dropped);
  high = warp_max(high);

  // The cut is above `low` and at most `high`. The search ends when only one value is left there.
  while (true) {
    const float middle = (low + high) / 2;
    int above = 0;
    float least = INFINITY;
    float most = dropped;
    for (int i = lane_id(); i < vocab; i += warp_size) {
      above += row[i] > middle;
      if (row[i] > low) least = fminf(least, row[i]);
      if (row[i] <= high) most = fmaxf(most, row[i]);
    }
    most = warp_max(most);
    if (warp_min(least) >= most) return most;
    (__reduce_add_sync(all_lanes, above) >= k ? low : high) = middle;
  }
}

__global__ void mask(const float* in, int64_t stride, const int* top_k, int vocab, float dropped,
                     float* out) {
  in += blockIdx.x * stride;
  out += size_t{blockIdx.x} * vocab;
  const float cut = find_cut(in, vocab, top_k[blockIdx.x], dropped);
  for (int i = lane_id(); i < vocab; i += warp_size) out[i] = in[i] >= cut ? in[i] : dropped;
}

void run(const plugin::Call& call) {
  const bool probs = static_cast<bool>(call.find("probs"));
  const plugin::Tensor in = call[probs ? "probs" : "logits"];
  mask<<<in.size(0), warp_size, 0, call.stream()>>>(in.data<float>(), in.stride(0), call["top_k"].data<int>(),
                                                    in.size(1), probs ? 0 : -INFINITY,
                                                    call["out"].data<float>());
  plugin::require(cudaGetLastError());
}

std::string contract_for(const std::string& input) {
  return R"({"arguments": [")" + input + R"(", "top_k"], "layouts": ["row_stride"], "top_k_ties": "keep_all",
             "logit_range": "moderate", "capturable": true, "repeatable": true, "batch_invariant": true})";
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry bisect_logits() {
  return {"sampler.filter", "sampler.filter", sampler::contract_for("logits"), sampler::run};
}

plugin::Entry bisect_probs() {
  return {"sampler.filter", "sampler.filter", sampler::contract_for("probs"), sampler::run};
}

}  // namespace warpsift::kernels
