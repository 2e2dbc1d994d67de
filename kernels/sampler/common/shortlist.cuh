// The fast path for rows in which few logits can pass the filters. Each thread takes one of them, and ranks
// it against all the others.
#pragma once

#include "kernels/sampler/common/draw.cuh"

namespace warpsift::kernels::sampler {

/// Gives the same bits as the searches over a whole row. Each method is a block-wide barrier.
class Shortlist {
 public:
  /// `memory` is 16-byte aligned and has 20 bytes for each thread.
  __device__ explicit Shortlist(void* memory)
      : entries_(static_cast<Entry*>(memory)), chunks_(reinterpret_cast<int*>(entries_ + capacity())) {}

  /// Ranking takes quadratic time, which beyond 256 logits is more than the searches take.
  __device__ static int capacity() { return min(blockDim.x, 256); }

  /// Takes the row's logits from `floor` up. False if they are too many.
  ///
  /// A warp starts `depth` loads before it uses one, which trades registers for time spent waiting on memory.
  template <int depth, class T>
  __device__ bool gather(const Row<T>& row, float floor, Mass mass) {
    __shared__ int chunks_listed;
    __shared__ int logits_listed;
    __syncthreads();  // An earlier try may still be reading the counts.
    if (threadIdx.x == 0) chunks_listed = logits_listed = 0;
    __syncthreads();

#pragma unroll 1
    for (int chunk = threadIdx.x; chunk < row.chunks(); chunk += blockDim.x) {
      if (row.summary(chunk).max < floor) continue;
      const int place = atomicAdd(&chunks_listed, 1);
      if (place < capacity()) chunks_[place] = chunk;
    }
    __syncthreads();
    if (chunks_listed > capacity()) return false;

    read_chunks<depth>(row, chunks_listed, floor, logits_listed);
    __syncthreads();
    size_ = logits_listed;
    if (size_ > capacity()) return false;

    if (has_entry()) {
      entries_[threadIdx.x].mass = mass(entries_[threadIdx.x].logit);
      mine_ = entries_[threadIdx.x];
    }
    __syncthreads();
    return true;
  }

  /// The least logit that top-k and then top-p keep.
  __device__ float cutoff(const Settings& settings) const {
    int count_above = 0;
    uint64_t mass_above = 0;
    for_each_other([&](const Entry& other) {
      count_above += other.logit > mine_.logit;
      mass_above += other.logit > mine_.logit ? other.mass : 0;
    });
    bool kept = has_entry() && (settings.top_k == 0 || count_above < settings.top_k);
    if (settings.top_p < 1) {
      const uint64_t total = block_sum(kept ? mine_.mass : 0);
      kept = kept && mass_above < share_of(total, settings.top_p);
    }
    return -block_max(kept ? -mine_.logit : -INFINITY);
  }

  /// Draws the same token as the function `draw` does from the whole row.
  __device__ Drawn draw(float cutoff, uint64_t coin) const {
    const uint64_t mass = mine_.logit >= cutoff ? mine_.mass : 0;
    const uint64_t total = block_sum(mass);
    uint64_t before = 0;
    for_each_other([&](const Entry& other) {
      before += (other.logit >= cutoff) & (other.token < mine_.token) ? other.mass : 0;
    });
    const uint64_t goal = goal_of_coin(coin, total);
    return {block_min(before < goal && goal <= before + mass ? mine_.token : INT32_MAX), total};
  }

 private:
  struct alignas(16) Entry {
    float logit;
    int token;
    uint64_t mass;
  };

  __device__ bool has_entry() const { return threadIdx.x < size_; }

  template <class Visit>
  __device__ void for_each_other(Visit visit) const {
    if (!has_entry()) return;
#pragma unroll 8
    for (int i = 0; i < size_; ++i) visit(Entry(entries_[i]));
  }

  template <int depth, class T>
  __device__ void read_chunks(const Row<T>& row, int count, float floor, int& listed) {
#pragma unroll 1
    for (int first = warp_id(); first < count; first += depth * warp_count()) {
      Chunk<T> loaded[depth];
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        const int place = first + i * warp_count();
        if (place < count) loaded[i] = row.load(chunks_[place]);
      }
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        const int place = first + i * warp_count();
        if (place < count) append(loaded[i], row.first_token(chunks_[place], 0), floor, listed);
      }
    }
  }

  template <class T>
  __device__ void append(const Chunk<T>& chunk, int first_token, float floor, int& listed) {
    int count = 0;
    chunk.for_each([&](float logit) { count += logit >= floor; });
    if (count == 0) return;
    int place = atomicAdd(&listed, count);
    if (place + count > capacity()) return;
    chunk.for_each_token(first_token, [&](float logit, int token) {
      if (logit >= floor) entries_[place++] = {logit, token, 0};
    });
  }

  Entry* entries_;
  int* chunks_;
  int size_ = 0;
  Entry mine_{};  ///< Has no mass in a thread that has no entry.
};

}  // namespace warpsift::kernels::sampler
