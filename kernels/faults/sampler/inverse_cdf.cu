// A correct base for faults: draws from probabilities by walking their cumulative sum, a warp per row.
//
// Top-k is by rejection. A token with k or more above it becomes the floor of the next draw.
#include <warpsift/plugin.hpp>

#include "kernels/faults/sampler/warp.cuh"
#include "kernels/sampler/common/philox.cuh"

namespace warpsift::kernels::sampler {
namespace {

template <int width>
struct alignas(4 * width) Vector {
  float values[width];
};

/// Either uniforms, or a seed and an offset.
struct Coins {
  const float* uniforms;
  const int64_t* seed;
  const int64_t* offset;

  __device__ float toss(uint64_t round) const {
    if (uniforms != nullptr) return uniforms[blockIdx.x];
    return (philox(philox(*seed, *offset), round << 32 | blockIdx.x) >> 40) * 0x1p-24F;
  }
};

/// The token at which the probabilities above `floor` pass `goal`.
template <int width>
__device__ int walk(const float* probs, int vocab, float floor, float goal) {
  __shared__ int last_with_mass;
  __syncwarp();
  if (lane_id() == 0) last_with_mass = 0;
  float before = 0;
  for (int tile = 0; tile < vocab; tile += warp_size * width) {
    const int first = tile + lane_id() * width;
    Vector<width> mine{};
    if (first < vocab) mine = *reinterpret_cast<const Vector<width>*>(probs + first);
    float sum = 0;
    for (const float value : mine.values) sum += value > floor ? value : 0;
    for (int distance = 1; distance < warp_size; distance *= 2) {
      const float lower = __shfl_up_sync(all_lanes, sum, distance);
      if (lane_id() >= distance) sum += lower;
    }
    const float lower = __shfl_up_sync(all_lanes, sum, 1);
    float reached = before + (lane_id() > 0 ? lower : 0);
    int crossing = INT32_MAX;
    int last = -1;
    for (int i = 0; i < width; ++i) {
      if (!(mine.values[i] > floor)) continue;
      reached += mine.values[i];
      last = first + i;
      if (reached > goal) crossing = min(crossing, last);
    }
    crossing = __reduce_min_sync(all_lanes, crossing);
    if (crossing != INT32_MAX) return crossing;
    last = __reduce_max_sync(all_lanes, last);
    if (lane_id() == 0 && last >= 0) last_with_mass = last;
    before += __shfl_sync(all_lanes, sum, warp_size - 1);
  }
  __syncwarp();
  return last_with_mass;
}

template <int width>
__global__ void draw(const float* probs, const int* top_k, Coins coins, int vocab, int* tokens) {
  probs += size_t{blockIdx.x} * vocab;
  float floor = 0;
  float mass = 1;
  int token = 0;
  for (int round = 0;; ++round) {
    token = walk<width>(probs, vocab, floor, coins.toss(round) * mass);
    if (top_k == nullptr) break;
    floor = probs[token];
    int above = 0;
    double sum = 0;
    for (int i = lane_id(); i < vocab; i += warp_size) {
      above += probs[i] > floor;
      sum += probs[i] > floor ? probs[i] : 0;
    }
    if (__reduce_add_sync(all_lanes, above) < top_k[blockIdx.x]) break;
    mass = warp_total(sum);
  }
  if (lane_id() == 0) tokens[blockIdx.x] = token;
}

void run(const plugin::Call& call) {
  const plugin::Tensor probs = call["probs"];
  const int vocab = probs.size(1);
  Coins coins{call.find("uniforms").data<float>(), call.find("seed").data<int64_t>(),
              call.find("offset").data<int64_t>()};
  const auto kernel = vocab % 4 == 0 ? draw<4> : draw<1>;
  kernel<<<probs.size(0), warp_size, 0, call.stream()>>>(probs.data<float>(), call.find("top_k").data<int>(),
                                                         coins, vocab, call["tokens"].data<int>());
  plugin::require(cudaGetLastError());
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry sample_by_uniforms() {
  return {
      "sampler.sample", "sampler.sample",
      R"({"arguments": ["probs", "uniforms"], "summation": "serial", "capturable": true, "repeatable": true,
              "batch_invariant": true})",
      sampler::run};
}

plugin::Entry sample_by_seed() {
  return {
      "sampler.sample", "sampler.sample",
      R"({"arguments": ["probs", "top_k", "seed", "offset"], "top_k_ties": "keep_all", "summation": "serial",
              "non_finite": "valid_token", "capturable": true})",
      sampler::run};
}

}  // namespace warpsift::kernels
