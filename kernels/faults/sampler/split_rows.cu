// A correct base for faults: a top-k mask whose long rows are shared by several blocks of one warp.
//
// They find the cut bit by bit, and meet at a barrier in global memory for each bit. The contract keeps the
// grid small enough to be resident at once.
#include <algorithm>
#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/collectives.cuh"

namespace warpsift::kernels::sampler {
namespace {

constexpr int tokens_per_block = 2048;
constexpr int most_blocks = 4;

/// What the blocks of one row share. The two counters start at 0, and are left so for the next launch.
struct Meeting {
  int arrivals;
  int departures;
  int counts[32];
};

/// The sum of the blocks' counts for a round.
__device__ int meet(Meeting& meeting, int round, int count) {
  if (lane_id() == 0) {
    atomicAdd(&meeting.counts[round], count);
    __threadfence();
    atomicAdd(&meeting.arrivals, 1);
    while (*static_cast<volatile int*>(&meeting.arrivals) < (round + 1) * gridDim.x) continue;
    __threadfence();
    count = *static_cast<volatile int*>(&meeting.counts[round]);
  }
  return __shfl_sync(all_lanes, count, 0);
}

__global__ void mask(const float* logits, const int* top_k, int vocab, Meeting* meetings, float* out) {
  logits += size_t{blockIdx.y} * vocab;
  out += size_t{blockIdx.y} * vocab;
  Meeting& meeting = meetings[blockIdx.y];
  const int first = blockIdx.x * warp_size + lane_id();
  const int step = gridDim.x * warp_size;
  // Adding 0 turns -0 into +0.
  const auto key = [&](int i) { return ordered_bits(logits[i] + 0.0F); };
  uint32_t cut = 0;
  for (int round = 0; round < 32; ++round) {
    const uint32_t raised = cut | 1U << (31 - round);
    int count = 0;
    for (int i = first; i < vocab; i += step) count += key(i) >= raised;
    if (meet(meeting, round, __reduce_add_sync(all_lanes, count)) >= top_k[blockIdx.y]) cut = raised;
  }
  if (lane_id() == 0 && atomicAdd(&meeting.departures, 1) == gridDim.x - 1) meeting = {};
  for (int i = first; i < vocab; i += step) out[i] = key(i) >= cut ? logits[i] : -INFINITY;
}

void run(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  const int vocab = logits.size(1);
  const dim3 grid(std::min((vocab + tokens_per_block - 1) / tokens_per_block, most_blocks), logits.size(0));
  mask<<<grid, warp_size, 0, call.stream()>>>(logits.data<float>(), call["top_k"].data<int>(), vocab,
                                              call["workspace"].data<Meeting>(), call["out"].data<float>());
  plugin::require(cudaGetLastError());
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry split_rows() {
  return {"sampler.filter", "sampler.filter",
          R"({"arguments": ["top_k"], "top_k_ties": "keep_all", "workspace": "zeroed",
              "limits": {"rows": {"max": 256}}, "capturable": true, "repeatable": true, "batch_invariant": true})",
          sampler::run,
          [](const plugin::Call& call) { return call["logits"].size(0) * sizeof(sampler::Meeting); }};
}

}  // namespace warpsift::kernels
