// Top-k by radix select, one block a row.
//
// A score and its index make one key, so keys are distinct and ties need no care. Histograms of ten bits at a
// time narrow down the k-th key until the keys from its bin up fit a shortlist of about 2k. The block gathers
// those in shared memory and sorts them. The row is read once for each histogram (one or two for a model's
// logits, six at most) and once to gather.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/sampler/common/collectives.cuh"
#include "kernels/sampler/common/integers.cuh"
#include "kernels/sampler/select/top_k.hpp"

namespace warpsift::kernels::sampler {
namespace {

constexpr int digit_bits = 10;
constexpr int bin_count = 1 << digit_bits;
constexpr int index_bits = 28;
constexpr int key_bits = 32 + index_bits;
constexpr uint32_t index_mask = (1U << index_bits) - 1;

/// Larger for a larger score, and among equal scores for a lower index. Never 0.
__device__ uint64_t key_of(float score, int index) {
  return uint64_t{ordered_bits(score == 0 ? 0.0F : score)} << index_bits | (index_mask - index);
}

__device__ int index_of(uint64_t key) { return index_mask - (key & index_mask); }

/// The scores of a row that compete.
template <class T>
struct Contenders {
  struct alignas(pack_size * sizeof(T)) Pack {
    T scores[pack_size];
  };

  /// Shares the keys out among the block's threads.
  template <class Visit>
  __device__ void each_key(Visit visit) const {
    const int packs = reinterpret_cast<uintptr_t>(scores) % sizeof(Pack) == 0 ? length / pack_size : 0;
    for (int at = threadIdx.x; at < packs; at += blockDim.x) {
      const Pack pack = reinterpret_cast<const Pack*>(scores)[at];
#pragma unroll
      for (int i = 0; i < pack_size; ++i) visit(key_of(pack.scores[i], at * pack_size + i));
    }
    for (int at = packs * pack_size + threadIdx.x; at < length; at += blockDim.x)
      visit(key_of(scores[at], at));
  }

  const T* scores;
  int length;
};

/// A range of keys that holds the k-th largest.
struct Bracket {
  uint64_t floor;
  int above;   ///< Keys over the range.
  int inside;  ///< Keys in it.
};

/// Narrows a bracket, whose keys agree in all higher digits, by the digit at `shift`.
template <class Keys>
__device__ Bracket narrow(const Keys& keys, Bracket bracket, int shift, int k) {
  __shared__ int bins[bin_count];  // From the highest digit down.
  __shared__ Bracket narrowed;
  for (int bin = threadIdx.x; bin < bin_count; bin += blockDim.x) bins[bin] = 0;
  __syncthreads();
  keys.each_key([&](uint64_t key) {
    const uint64_t digit = (key ^ bracket.floor) >> shift;
    if (digit < bin_count) atomicAdd(&bins[bin_count - 1 - digit], 1);
  });
  __syncthreads();

  const int share = bin_count / blockDim.x;
  const int first = threadIdx.x * share;
  int own = 0;
  for (int bin = first; bin < first + share; ++bin) own += bins[bin];
  int above = bracket.above + static_cast<int>(block_prefix(own).before);
  for (int bin = first; bin < first + share; above += bins[bin++]) {
    if (above < k && above + bins[bin] >= k) {
      narrowed = {bracket.floor | static_cast<uint64_t>(bin_count - 1 - bin) << shift, above, bins[bin]};
    }
  }
  __syncthreads();
  return narrowed;
}

/// Fills the shortlist with at least the k largest keys, in any order, and returns how many it holds.
template <class T>
__device__ int gather(const Contenders<T>& row, int k, uint64_t* shortlist, int room) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  Bracket bracket{0, 0, row.length};
  for (int shift = key_bits - digit_bits; bracket.above + bracket.inside > room; shift -= digit_bits) {
    bracket = narrow(row, bracket, shift, k);
  }
  row.each_key([&](uint64_t key) {
    if (key >= bracket.floor) shortlist[atomicAdd(&count, 1)] = key;
  });
  __syncthreads();
  return count;
}

/// A bitonic sort, largest first. `keys` has room for the next power of two.
__device__ void sort(uint64_t* keys, int count) {
  int size = 1;
  while (size < count) size *= 2;
  for (int at = count + threadIdx.x; at < size; at += blockDim.x) keys[at] = 0;
  __syncthreads();
  for (int run = 2; run <= size; run *= 2) {
    for (int distance = run / 2; distance > 0; distance /= 2) {
      for (int pair = threadIdx.x; pair < size / 2; pair += blockDim.x) {
        const int low = 2 * pair - (pair & (distance - 1));
        const uint64_t left = keys[low];
        const uint64_t right = keys[low + distance];
        if ((left < right) == ((low & run) == 0)) {
          keys[low] = right;
          keys[low + distance] = left;
        }
      }
      __syncthreads();
    }
  }
}

template <class T>
__global__ void __launch_bounds__(max_block_size) top_k_kernel(TopK job, int room) {
  extern __shared__ uint64_t shortlist[];
  const int64_t row = blockIdx.x;
  const int64_t wanted = job.lengths.data != nullptr ? get_integer(job.lengths, row) : job.vocab;
  const int length = wanted < 0 ? 0 : wanted < job.vocab ? static_cast<int>(wanted) : job.vocab;
  const T* const scores = static_cast<const T*>(job.scores.data) + row * job.scores.row_stride;

  const int count = gather(Contenders<T>{scores, length}, job.k, shortlist, room);
  sort(shortlist, count);
  for (int place = threadIdx.x; place < job.k; place += blockDim.x) {
    const int index = place < count ? index_of(shortlist[place]) : -1;
    set_integer(job.indices, row * job.k + place, index);
    if (job.values != nullptr) {
      static_cast<T*>(job.values)[row * job.k + place] = index >= 0 ? scores[index] : T(-INFINITY);
    }
  }
}

template <class T>
cudaError_t launch(const TopK& job, cudaStream_t stream) {
  int room = warp_size;
  while (room < 2 * job.k) room *= 2;
  int threads = warp_size;
  while (threads < max_block_size && threads * 16 < job.vocab) threads *= 2;
  top_k_kernel<T><<<job.rows, threads, room * sizeof(uint64_t), stream>>>(job, room);
  return cudaGetLastError();
}

}  // namespace

cudaError_t top_k(const TopK& job, cudaStream_t stream) {
  if (job.k < 1 || job.k > max_top_k || job.vocab < 1 || job.vocab > max_top_k_vocab)
    return cudaErrorInvalidValue;
  if (job.rows == 0) return cudaSuccess;
  if (job.element == Element::float16) return launch<__half>(job, stream);
  if (job.element == Element::bfloat16) return launch<__nv_bfloat16>(job, stream);
  return launch<float>(job, stream);
}

}  // namespace warpsift::kernels::sampler
