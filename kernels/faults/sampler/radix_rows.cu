// A correct base for faults: a persistent radix select, as a top-k mask and as a list of the top k.
//
// A group of one-warp blocks shares each long row, and the groups take the rows in turn. A group adds up its
// histograms in a ring of three in global memory, and meets at a barrier after each digit. The grid has at
// most one block for each multiprocessor, so that all are resident.
#include <algorithm>
#include <warpsift/plugin.hpp>

#include "kernels/sampler/common/collectives.cuh"

namespace warpsift::kernels::sampler {
namespace {

constexpr int tokens_per_block = 1792;
constexpr int most_blocks = 32;
constexpr int chunk_alignment = 128;
constexpr int digits = 4;
constexpr int bins = 256;
constexpr int bins_per_lane = bins / warp_size;

/// What the blocks of a group share. It starts as zeros.
struct Group {
  int arrivals;
  int histograms[3][bins];
};

/// Adding 0 turns -0 into +0.
__device__ uint32_t key_of(float score) { return ordered_bits(score + 0.0F); }

struct Chunk {
  int first, end;
};

/// This block's part of a row.
__device__ Chunk own_chunk(int length) {
  const int size = ((length - 1) / gridDim.x / chunk_alignment + 1) * chunk_alignment;
  const int first = blockIdx.x * size;
  return {first, min(first + size, length)};
}

struct Selector {
  /// Turns this block's histogram into the group's, and clears the one that the next digit will use.
  __device__ void share(int* histogram) {
    int* const sum = group.histograms[turn % 3];
    int* const next = group.histograms[++turn % 3];
    for (int bin = lane_id(); bin < bins; bin += warp_size) {
      if (histogram[bin] > 0) atomicAdd(&sum[bin], histogram[bin]);
      if (blockIdx.x == 0) next[bin] = 0;
    }
    awaited += gridDim.x;
    __syncwarp();
    if (lane_id() == 0) {
      __threadfence();
      atomicAdd(&group.arrivals, 1);
      while (*static_cast<volatile int*>(&group.arrivals) < awaited) continue;
      __threadfence();
    }
    __syncwarp();
    for (int bin = lane_id(); bin < bins; bin += warp_size) histogram[bin] = __ldcg(&sum[bin]);
    __syncwarp();
  }

  /// The k-th largest key of a chunk, or of the chunks of all the group's blocks if they work `together`.
  __device__ uint32_t kth_key(const float* row, Chunk chunk, int k, bool together) {
    __shared__ int histogram[bins];  // From the highest digit down.
    uint32_t found = 0;
    for (int shift = 8 * (digits - 1); shift >= 0; shift -= 8) {
      __syncwarp();
      for (int bin = lane_id(); bin < bins; bin += warp_size) histogram[bin] = 0;
      __syncwarp();
      for (int i = chunk.first + lane_id(); i < chunk.end; i += warp_size) {
        const uint32_t digit = (key_of(row[i]) ^ found) >> shift;
        if (digit < bins) atomicAdd(&histogram[bins - 1 - digit], 1);
      }
      __syncwarp();
      if (together) share(histogram);

      const int* const own = histogram + lane_id() * bins_per_lane;
      int count = 0;
      for (int i = 0; i < bins_per_lane; ++i) count += own[i];
      int reached = warp_prefix(count).before;
      int passed = 0, above = 0;
      for (int i = 0; i < bins_per_lane && (reached += own[i]) < k; ++i) ++passed, above += own[i];
      found |= uint32_t{bins - 1U - __reduce_add_sync(all_lanes, passed)} << shift;
      k -= __reduce_add_sync(all_lanes, above);
    }
    return found;
  }

  Group& group;
  int turn = 0;     ///< Counts the histograms that the group has shared.
  int awaited = 0;  ///< The arrivals with which its latest barrier opens.
};

__global__ void mask(const float* logits, const int* top_k, int rows, int vocab, Group* groups, float* out) {
  Selector selector{groups[blockIdx.y]};
  const Chunk chunk = own_chunk(vocab);
  for (size_t row = blockIdx.y; row < rows; row += gridDim.y) {
    const float* const in = logits + row * vocab;
    const uint32_t cut = top_k[row] < vocab ? selector.kth_key(in, chunk, top_k[row], gridDim.x > 1) : 0;
    for (int i = chunk.first + lane_id(); i < chunk.end; i += warp_size)
      out[row * vocab + i] = key_of(in[i]) >= cut ? in[i] : -INFINITY;
  }
}

/// Lists the scores above the cut, and then as many of those at it as fit.
__device__ void list_top(const float* row, int length, uint32_t cut, int k, int* indices) {
  int listed = 0;
  for (const bool ties : {false, true}) {
    for (int first = 0; first < length && listed < k; first += warp_size) {
      const int i = first + lane_id();
      const bool taken = i < length && (ties ? key_of(row[i]) == cut : key_of(row[i]) > cut);
      const unsigned takers = __ballot_sync(all_lanes, taken);
      const int place = listed + __popc(takers & ((1U << lane_id()) - 1));
      if (taken && place < k) indices[place] = i;
      listed += __popc(takers);
    }
  }
}

/// The first block of a group takes a short row alone.
__global__ void select(const float* scores, const int* lengths, int rows, int vocab, int k, Group* groups,
                       int* indices) {
  Selector selector{groups[blockIdx.y]};
  for (size_t row = blockIdx.y; row < rows; row += gridDim.y) {
    const float* const in = scores + row * vocab;
    const int length = lengths[row];
    const bool is_long = length > tokens_per_block;
    if (!is_long && blockIdx.x > 0) continue;
    const uint32_t cut = selector.kth_key(in, is_long ? own_chunk(length) : Chunk{0, length}, k, is_long);
    if (blockIdx.x == 0) list_top(in, length, cut, k, indices + row * k);
  }
}

plugin::Tensor rows_of(const plugin::Call& call) { return call[call.find("scores") ? "scores" : "logits"]; }

dim3 grid_for(const plugin::Call& call) {
  int multiprocessors = 0;
  plugin::require(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  const int rows = rows_of(call).size(0), vocab = rows_of(call).size(1);
  const int blocks = std::min({(vocab - 1) / tokens_per_block + 1, most_blocks, multiprocessors});
  return dim3(blocks, std::min(rows, multiprocessors / blocks));
}

size_t group_bytes(const plugin::Call& call) { return grid_for(call).y * sizeof(Group); }

void run(const plugin::Call& call) {
  const plugin::Tensor in = rows_of(call);
  const dim3 grid = grid_for(call);
  Group* const groups = call["workspace"].data<Group>();
  plugin::require(cudaMemsetAsync(groups, 0, group_bytes(call), call.stream()));
  if (call.find("scores")) {
    select<<<grid, warp_size, 0, call.stream()>>>(in.data<float>(), call["lengths"].data<int>(), in.size(0),
                                                  in.size(1), call["top_k"].scalar<int>(), groups,
                                                  call["indices"].data<int>());
  } else {
    mask<<<grid, warp_size, 0, call.stream()>>>(in.data<float>(), call["top_k"].data<int>(), in.size(0),
                                                in.size(1), groups, call["out"].data<float>());
  }
  plugin::require(cudaGetLastError());
}

}  // namespace
}  // namespace warpsift::kernels::sampler

namespace warpsift::kernels {

plugin::Entry radix_mask() {
  return {"sampler.filter", "sampler.filter",
          R"({"arguments": ["top_k"], "top_k_ties": "keep_all", "workspace": "garbage", "capturable": true,
              "repeatable": true, "batch_invariant": true})",
          sampler::run, sampler::group_bytes};
}

plugin::Entry radix_select() {
  return {"sampler.select", "sampler.select",
          R"({"arguments": ["lengths"], "workspace": "garbage", "capturable": true, "repeatable": true,
              "batch_invariant": true})",
          sampler::run, sampler::group_bytes};
}

}  // namespace warpsift::kernels
