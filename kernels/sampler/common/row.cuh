// A row of logits as chunks that a warp reads with aligned vector loads.
#pragma once

#include <algorithm>

#include "kernels/sampler/common/collectives.cuh"
#include "kernels/sampler/common/pack.cuh"
#include "kernels/sampler/common/settings.cuh"

namespace warpsift::kernels::sampler {

/// A lane's share of a chunk. In token order a chunk is every lane's first pack, then every lane's second.
template <class T>
struct Chunk {
  Pack<T> packs[packs_per_lane];

  /// Calls `visit(logit, token)`, given the token at which the first pack starts.
  template <class Visit>
  __device__ void for_each_token(int first_token, Visit visit) const {
#pragma unroll
    for (int i = 0; i < packs_per_lane * pack_size; ++i) {
      const int pack = i / pack_size;
      visit(packs[pack][i % pack_size], first_token + pack * warp_size * pack_size + i % pack_size);
    }
  }

  template <class Visit>
  __device__ void for_each(Visit visit) const {
    for_each_token(0, [&](float logit, int) { visit(logit); });
  }
};

/// The logits behind one output row, and their summaries.
template <class T>
class Row {
 public:
  __device__ Row(const Batch& batch, const Workspace& workspace, int row)
      : logits_(static_cast<const T*>(batch.logits.data) +
                (batch.indices.data != nullptr ? get_integer(batch.indices, row) : row) *
                    batch.logits.row_stride),
        summaries_(workspace.summaries + static_cast<int64_t>(row) * chunk_count(batch.vocab)),
        vocab_(batch.vocab),
        skew_(reinterpret_cast<uintptr_t>(logits_) / sizeof(T) % pack_size) {}

  __device__ int chunks() const { return chunk_count(vocab_); }
  __device__ ChunkSummary& summary(int chunk) const { return summaries_[chunk]; }

  /// The token at which one of this lane's packs starts. It may lie outside the row.
  __device__ int first_token(int chunk, int pack) const {
    return chunk * chunk_size + (pack * warp_size + lane_id()) * pack_size - skew_;
  }

  __device__ Chunk<T> load(int chunk) const {
    static_assert(packs_per_lane == 2);
    const int start = chunk * chunk_size - skew_;
    if (start >= 0 && start + chunk_size <= vocab_) {
      const auto* packs = reinterpret_cast<const Pack<T>*>(logits_ + first_token(chunk, 0));
      return {packs[0], packs[warp_size]};
    }
    return {Pack<T>::gather(logits_, first_token(chunk, 0), vocab_),
            Pack<T>::gather(logits_, first_token(chunk, 1), vocab_)};
  }

  /// The largest logit in this thread's share of the summaries; -inf if it has none.
  __device__ float thread_max() const {
    float max = -INFINITY;
#pragma unroll 1
    for (int chunk = threadIdx.x; chunk < chunks(); chunk += blockDim.x) max = fmaxf(max, summary(chunk).max);
    return max;
  }

  /// Visits every logit that is at least `floor`, which must be finite. The warps of the row's blocks share
  /// the work.
  ///
  /// A whole warp calls `on_chunk(index, chunk)` for a chunk that rises above the floor. One that only
  /// touches it is not read: a single lane calls `on_ties(index, count)`. So ties cost no more than distinct
  /// values.
  template <class OnChunk, class OnTies>
  __device__ void for_each_chunk(float floor, OnChunk on_chunk, OnTies on_ties) const {
    const int warps = gridDim.y * warp_count();
#pragma unroll 1
    for (int first = blockIdx.y * warp_count() + warp_id(); first < chunks(); first += warps * warp_size) {
      const int mine = first + lane_id() * warps;
      const ChunkSummary seen = mine < chunks() ? summary(mine) : ChunkSummary{-INFINITY, 0};
      if (seen.max == floor) on_ties(mine, seen.ties);

      unsigned waiting = __ballot_sync(all_lanes, seen.max > floor);
      const auto next = [&] { return first + (__ffs(waiting) - 1) * warps; };
      if (waiting == 0) continue;
      Chunk<T> ahead = load(next());
      do {
        const int index = next();
        const Chunk<T> chunk = ahead;
        waiting &= waiting - 1;
        if (waiting != 0) ahead = load(next());
        on_chunk(index, chunk);
      } while (waiting != 0);
    }
  }

 private:
  const T* logits_;
  ChunkSummary* summaries_;
  int vocab_;
  int skew_;  ///< Elements from the vector boundary before the row to its start.
};

/// The launch shape that gives each chunk a warp. Rows go along x, the only dimension without a low limit.
struct WarpPerChunk {
  dim3 grid;
  dim3 block;

  explicit WarpPerChunk(const Batch& batch) {
    const int chunks = chunk_count(batch.vocab);
    const int warps = std::min(chunks, 8);
    grid = dim3(batch.rows, (chunks + warps - 1) / warps);
    block = dim3(warps * warp_size);
  }

  /// The calling warp's chunk. It may lie past the row's last.
  __device__ static int chunk() { return blockIdx.y * warp_count() + warp_id(); }
};

}  // namespace warpsift::kernels::sampler
