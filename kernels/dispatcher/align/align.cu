// A counting sort of a batch's pairs by local expert, with atomics.
//
//   count_pairs   a block per 2,048 pairs   counts in shared memory, and adds its counts to the workspace
//   place_pairs   the same grid             scans the counts; writes its share of the blocks, gaps and pairs
//
// A batch of one block, as in decoding, is counted by place_pairs itself. The ids are read twice, and each
// output is written once.
#include "kernels/dispatcher/align/align.hpp"

#include <algorithm>

#include "kernels/dispatcher/common/batch.cuh"

namespace warpsift::kernels::dispatcher {
namespace {

constexpr int threads = 128;
constexpr int pairs_per_block = 2048;
constexpr int most_blocks = 256;

__device__ int64_t grid_thread() { return int64_t{blockIdx.x} * threads + threadIdx.x; }
__device__ int64_t grid_threads() { return int64_t{gridDim.x} * threads; }

/// Calls `visit(pair, local expert)` for this thread's share of the routed pairs.
template <class Visit>
__device__ void for_routed_pairs(const AlignArguments& a, Visit visit) {
  const int pairs = real_rows(a.real, a.tokens) * a.top_k;
  for (int64_t place = grid_thread(); place < pairs; place += grid_threads()) {
    const int pair = static_cast<int>(place);
    const int64_t id = index_at(a.expert_ids, pair / a.top_k, pair % a.top_k);
    if (id < 0 || id >= a.experts) continue;
    const int local = a.expert_map != nullptr ? a.expert_map[id] : static_cast<int>(id);
    if (local != -1) visit(pair, local);
  }
}

__device__ void clear(const AlignArguments& a, int* counters) {
  for (int e = threadIdx.x; e < a.local_experts; e += threads) counters[e] = 0;
  __syncthreads();
}

__device__ void count_share(const AlignArguments& a, int* counts) {
  clear(a, counts);
  for_routed_pairs(a, [counts](int, int local) { atomicAdd(&counts[local], 1); });
  __syncthreads();
}

__global__ void __launch_bounds__(threads) count_pairs(AlignArguments a, int* totals) {
  extern __shared__ int counts[];
  count_share(a, counts);
  for (int e = threadIdx.x; e < a.local_experts; e += threads) {
    if (counts[e] > 0) atomicAdd(&totals[e], counts[e]);
  }
}

/// With one warp, writes each bucket's first row, and then the used rows.
__device__ void scan_buckets(const AlignArguments& a, const int* counts, int* starts) {
  const int lane = threadIdx.x;
  int done = 0;
  if (lane == 0) starts[0] = 0;
  for (int first = 0; first < a.local_experts; first += warp_size) {
    const int e = first + lane;
    int end = e < a.local_experts ? (counts[e] + a.block_size - 1) / a.block_size * a.block_size : 0;
    for (int distance = 1; distance < warp_size; distance *= 2) {
      const int before = __shfl_up_sync(all_lanes, end, distance);
      if (lane >= distance) end += before;
    }
    if (e < a.local_experts) starts[e + 1] = done + end;
    done += __shfl_sync(all_lanes, end, warp_size - 1);
  }
}

/// The bucket that holds a used row.
__device__ int bucket_at(const AlignArguments& a, const int* starts, int64_t row) {
  int low = 0;
  for (int high = a.local_experts; high - low > 1;) {
    const int middle = (low + high) / 2;
    (starts[middle] <= row ? low : high) = middle;
  }
  return low;
}

/// Writes this thread's share of `used_rows`, `block_experts` and the filler in `sorted_pairs`.
__device__ void write_frame(const AlignArguments& a, const int* counts, const int* starts) {
  const int used = starts[a.local_experts];
  const int filler = a.tokens * a.top_k;
  if (grid_thread() == 0) *a.used_rows = used;
  for (int64_t block = grid_thread(); block * a.block_size < a.capacity; block += grid_threads()) {
    a.block_experts[block] = block * a.block_size < used ? bucket_at(a, starts, block * a.block_size) : -1;
  }
  for (int64_t e = grid_thread(); e < a.local_experts; e += grid_threads()) {
    for (int row = starts[e] + counts[e]; row < starts[e + 1]; ++row) a.sorted_pairs[row] = filler;
  }
  for (int64_t row = used + grid_thread(); row < a.capacity; row += grid_threads())
    a.sorted_pairs[row] = filler;
}

/// With several blocks, `totals` holds each expert's count, followed by a zeroed cursor for each expert.
__global__ void __launch_bounds__(threads) place_pairs(AlignArguments a, int* totals) {
  extern __shared__ int counts[];
  int* const starts = counts + a.local_experts;
  const bool alone = gridDim.x == 1;
  if (alone) {
    count_share(a, counts);
  } else {
    for (int e = threadIdx.x; e < a.local_experts; e += threads) counts[e] = totals[e];
    __syncthreads();
  }
  if (threadIdx.x < warp_size) scan_buckets(a, counts, starts);
  __syncthreads();
  write_frame(a, counts, starts);

  __syncthreads();
  if (alone) clear(a, counts);
  int* const placed = alone ? counts : totals + a.local_experts;
  int32_t* const list = a.sorted_pairs;
  for_routed_pairs(a,
                   [=](int pair, int local) { list[starts[local] + atomicAdd(&placed[local], 1)] = pair; });
}

}  // namespace

size_t align_workspace_bytes(int local_experts) { return 2 * sizeof(int) * local_experts; }

cudaError_t align(const AlignArguments& a, void* workspace, cudaStream_t stream) {
  const int64_t pairs = int64_t{a.tokens} * a.top_k;
  if (a.local_experts < 1 || a.local_experts > max_aligned_experts || a.top_k < 1 || a.block_size < 1 ||
      pairs + int64_t{a.block_size - 1} * a.local_experts > a.capacity ||
      (a.expert_map == nullptr && a.experts != a.local_experts)) {
    return cudaErrorInvalidValue;
  }
  const int blocks = static_cast<int>(std::clamp<int64_t>(divide_up(pairs, pairs_per_block), 1, most_blocks));
  int* const totals = static_cast<int*>(workspace);
  if (blocks > 1) {
    const cudaError_t status = cudaMemsetAsync(totals, 0, align_workspace_bytes(a.local_experts), stream);
    if (status != cudaSuccess) return status;
    count_pairs<<<blocks, threads, sizeof(int) * a.local_experts, stream>>>(a, totals);
  }
  place_pairs<<<blocks, threads, sizeof(int) * (2 * a.local_experts + 1), stream>>>(a, totals);
  return cudaGetLastError();
}

}  // namespace warpsift::kernels::dispatcher
