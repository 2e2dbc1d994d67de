// A stable counting sort of a batch's pairs by local expert, then one pass that moves the rows.
//
//   rank_pairs     a warp per chunk of pairs   masks padding; counts each expert's pairs, and ranks each pair
//   scan_chunks    a warp per expert           turns the chunks' counts into their first ranks
//   scan_buckets   one warp                    turns the experts' counts into offsets
//   scatter_rows   a block per token and tile  writes the maps, and copies the row to each of its buckets
//
// With one chunk, as in decoding, rank_pairs does both scans. No atomic is used, so the order is always the
// same. Each real row is read once and written once per routed pair; the sort moves about 40 bytes a pair.
#include "kernels/dispatcher/permute/permute.hpp"

#include <algorithm>

#include "kernels/dispatcher/common/batch.cuh"

namespace warpsift::kernels::dispatcher {
namespace {

constexpr int ids_in_flight = 4;
constexpr int least_chunk = ids_in_flight * warp_size;
constexpr int most_chunks = 512;
constexpr int scan_warps = 4;
constexpr int most_scatter_threads = 128;
constexpr int vectors_per_thread = 4;

/// A pair's local expert, or -1, and how many pairs of that expert come before it in its chunk.
struct alignas(8) Rank {
  int bucket;
  int ahead;
};

/// How the pairs are split into chunks, and the workspace through which the kernels pass their results.
struct Plan {
  int chunk;
  int chunks;
  Rank* ranks = nullptr;
  int* table = nullptr;  ///< [local_experts, chunks]: counts, and after the scan first ranks.
};

Plan split_pairs(int64_t pairs) {
  const int64_t chunk = std::max<int64_t>(least_chunk, divide_up(pairs, most_chunks * warp_size) * warp_size);
  return {static_cast<int>(chunk), static_cast<int>(std::max<int64_t>(1, divide_up(pairs, chunk)))};
}

/// With one warp, writes the exclusive prefix sums of `values` to `starts`, after rounding each value up to a
/// multiple of `step`. Lane 31 returns the total. The two arrays may be the same.
__device__ int exclusive_scan(const int* values, int* starts, int count, unsigned step) {
  const int lane = threadIdx.x % warp_size;
  const int share = (count + warp_size - 1) / warp_size;
  const int first = lane * share;
  const int last = min(count, first + share);
  const auto rounded = [step](unsigned value) { return static_cast<int>((value + step - 1) / step * step); };

  int own = 0;
  for (int i = first; i < last; ++i) own += rounded(values[i]);
  int sum = own;
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const int before = __shfl_up_sync(all_lanes, sum, distance);
    if (lane >= distance) sum += before;
  }
  sum -= own;
  for (int i = first; i < last; ++i) {
    const int value = rounded(values[i]);
    starts[i] = sum;
    sum += value;
  }
  return sum;
}

__device__ void write_offsets(const PermuteArguments& a, const int* counts) {
  const int used = exclusive_scan(counts, a.offsets, a.shard.local_experts, a.alignment);
  if (threadIdx.x == warp_size - 1) a.offsets[a.shard.local_experts] = used;
}

/// Writes a pair's masked id, and returns its local expert or -1.
__device__ int route_pair(const PermuteArguments& a, int pair, int64_t id) {
  if (a.expert_ids.wide) {
    static_cast<int64_t*>(a.routed_ids)[pair] = id;
  } else {
    static_cast<int32_t*>(a.routed_ids)[pair] = static_cast<int32_t>(id);
  }
  const uint64_t local = static_cast<uint64_t>(id) - a.shard.first_expert;
  return local < static_cast<uint64_t>(a.shard.local_experts) ? static_cast<int>(local) : -1;
}

/// Counts one pair of each lane into `filled`, and returns the lane's rank.
__device__ Rank count_pairs(int* filled, int bucket) {
  const unsigned peers = __match_any_sync(all_lanes, bucket);
  const int peers_ahead = __popc(peers & ((1U << threadIdx.x) - 1));
  const int earlier = bucket >= 0 ? filled[bucket] : 0;
  __syncwarp();
  if (bucket >= 0 && peers_ahead == 0) filled[bucket] = earlier + __popc(peers);
  __syncwarp();
  return {bucket, earlier + peers_ahead};
}

__global__ void __launch_bounds__(warp_size) rank_pairs(PermuteArguments a, Plan plan) {
  extern __shared__ int filled[];
  const int lane = threadIdx.x;
  const int experts = a.shard.local_experts;
  const int real = real_rows(a.shard.real, a.tokens);
  if (blockIdx.x == 0 && lane == 0) *a.valid_tokens = real;
  for (int expert = lane; expert < experts; expert += warp_size) filled[expert] = 0;
  __syncwarp();

  const int first = blockIdx.x * plan.chunk;
  const int size = min(plan.chunk, a.tokens * a.top_k - first);
  for (int done = 0; done < size; done += least_chunk) {
    // The ranking is serial, so the ids are fetched first and their latency is paid once.
    int64_t ids[ids_in_flight];
#pragma unroll
    for (int i = 0; i < ids_in_flight; ++i) {
      const int place = done + i * warp_size + lane;
      ids[i] = -1;
      if (place < size && first + place < real * a.top_k) {
        ids[i] = index_at(a.expert_ids, (first + place) / a.top_k, (first + place) % a.top_k);
      }
    }
#pragma unroll
    for (int i = 0; i < ids_in_flight; ++i) {
      if (done + i * warp_size >= size) break;
      const int place = done + i * warp_size + lane;
      const Rank rank = count_pairs(filled, place < size ? route_pair(a, first + place, ids[i]) : -1);
      if (place < size) plan.ranks[first + place] = rank;
    }
  }

  if (plan.chunks > 1) {
    for (int expert = lane; expert < experts; expert += warp_size) {
      plan.table[expert * plan.chunks + blockIdx.x] = filled[expert];
    }
    return;
  }
  for (int expert = lane; expert < experts; expert += warp_size) a.counts[expert] = filled[expert];
  write_offsets(a, filled);
}

__global__ void __launch_bounds__(scan_warps* warp_size)
    scan_chunks(Plan plan, int experts, int32_t* counts) {
  const int expert = blockIdx.x * scan_warps + threadIdx.x / warp_size;
  if (expert >= experts) return;
  int* const row = plan.table + expert * plan.chunks;
  const int total = exclusive_scan(row, row, plan.chunks, 1);
  if (threadIdx.x % warp_size == warp_size - 1) counts[expert] = total;
}

__global__ void __launch_bounds__(warp_size) scan_buckets(PermuteArguments a) { write_offsets(a, a.counts); }

/// Writes -1 to `sources` for the rows that only align a bucket. The grid's threads share out the buckets.
__device__ void mark_gaps(const PermuteArguments& a) {
  const int64_t threads = int64_t{gridDim.x} * blockDim.x;
  for (int64_t e = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; e < a.shard.local_experts; e += threads) {
    const int end = a.offsets[e + 1];
    for (int row = a.offsets[e] + a.counts[e]; row < end; ++row) a.sources[row] = -1;
  }
}

/// A pair's permuted row, or -1. With `record`, it also writes the pair's maps and weight.
__device__ int place_pair(const PermuteArguments& a, const Plan& plan, int token, int slot, bool record) {
  const int pair = token * a.top_k + slot;
  const Rank rank = plan.ranks[pair];
  int row = -1;
  if (rank.bucket >= 0) {
    row = a.offsets[rank.bucket] + rank.ahead;
    if (plan.chunks > 1) row += plan.table[rank.bucket * plan.chunks + pair / plan.chunk];
  }
  if (record) a.positions[pair] = row;
  if (record && row >= 0) {
    a.sources[row] = token;
    a.permuted_weights[row] = a.weights.data[token * a.weights.stride + slot];
  }
  return row;
}

/// Lengths and strides count vectors.
template <class Vector>
__global__ void __launch_bounds__(most_scatter_threads)
    scatter_rows(PermuteArguments a, Plan plan, Matrix<const Vector> from, Matrix<Vector> to, int length) {
  const int token = blockIdx.x;
  const int lane = threadIdx.x % warp_size;
  const int first = blockIdx.y * blockDim.x * vectors_per_thread + threadIdx.x;
  if (a.alignment > 1 && blockIdx.y == 0) mark_gaps(a);

  Vector held[vectors_per_thread];
  bool loaded = false;
  // Every warp looks up the rows for itself, which spares the block a barrier.
  for (int slots = 0; slots < a.top_k; slots += warp_size) {
    const int slot = slots + lane;
    const int own_row = slot < a.top_k ? place_pair(a, plan, token, slot, first < warp_size) : -1;
    unsigned routed = __ballot_sync(all_lanes, own_row >= 0);
    if (routed != 0 && !loaded) {
      const Vector* const source = from.data + token * from.stride + first;
#pragma unroll
      for (int i = 0; i < vectors_per_thread; ++i) {
        if (first + i * blockDim.x < length) held[i] = __ldg(source + i * blockDim.x);
      }
      loaded = true;
    }
    for (; routed != 0; routed &= routed - 1) {
      Vector* const target = to.data + __shfl_sync(all_lanes, own_row, __ffs(routed) - 1) * to.stride + first;
      // Streaming stores, as nothing here reads the rows again.
#pragma unroll
      for (int i = 0; i < vectors_per_thread; ++i) {
        if (first + i * blockDim.x < length) __stcs(target + i * blockDim.x, held[i]);
      }
    }
  }
}

/// Launches scatter_rows if the rows' length and alignment allow vectors of this type. Returns whether it
/// did.
template <class Vector>
bool scatter_as(const PermuteArguments& a, const Plan& plan, cudaStream_t stream) {
  constexpr int bytes = sizeof(Vector);
  const auto vectors = [&](int64_t elements) { return elements * a.element_bytes / bytes; };
  if (int64_t{a.hidden_size} * a.element_bytes % bytes != 0 ||
      !rows_aligned(a.hidden, a.element_bytes, bytes) ||
      !rows_aligned(a.permuted_hidden, a.element_bytes, bytes)) {
    return false;
  }
  const int length = static_cast<int>(vectors(a.hidden_size));
  const int64_t warps = std::max<int64_t>(1, divide_up(length, warp_size * vectors_per_thread));
  const int threads = static_cast<int>(std::min<int64_t>(most_scatter_threads, warps * warp_size));
  const dim3 grid(a.tokens, divide_up(warps * warp_size, threads));
  scatter_rows<Vector><<<grid, threads, 0, stream>>>(
      a, plan, {static_cast<const Vector*>(a.hidden.data), vectors(a.hidden.stride)},
      {static_cast<Vector*>(a.permuted_hidden.data), vectors(a.permuted_hidden.stride)}, length);
  return true;
}

}  // namespace

size_t permute_workspace_bytes(int tokens, int top_k, int local_experts) {
  const int64_t pairs = int64_t{tokens} * top_k;
  return pairs * sizeof(Rank) + sizeof(int) * local_experts * split_pairs(pairs).chunks;
}

cudaError_t permute(const PermuteArguments& a, void* workspace, cudaStream_t stream) {
  const int experts = a.shard.local_experts;
  const int64_t pairs = int64_t{a.tokens} * a.top_k;
  if (experts < 1 || experts > max_local_experts || a.top_k < 1 || a.alignment < 1 ||
      pairs + int64_t{a.alignment - 1} * experts > INT32_MAX) {
    return cudaErrorInvalidValue;
  }
  Plan plan = split_pairs(pairs);
  plan.ranks = static_cast<Rank*>(workspace);
  plan.table = reinterpret_cast<int*>(plan.ranks + pairs);

  rank_pairs<<<plan.chunks, warp_size, experts * sizeof(int), stream>>>(a, plan);
  if (plan.chunks > 1) {
    scan_chunks<<<divide_up(experts, scan_warps), scan_warps * warp_size, 0, stream>>>(plan, experts,
                                                                                       a.counts);
    scan_buckets<<<1, warp_size, 0, stream>>>(a);
  }
  if (a.tokens > 0 && !scatter_as<uint4>(a, plan, stream) && !scatter_as<uint32_t>(a, plan, stream) &&
      !scatter_as<uint16_t>(a, plan, stream)) {
    return cudaErrorMisalignedAddress;
  }
  return cudaGetLastError();
}

}  // namespace warpsift::kernels::dispatcher
