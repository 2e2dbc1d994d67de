// A block's histogram of 64-bit weights in shared memory.
#pragma once

#include "kernels/sampler/common/collectives.cuh"

namespace warpsift::kernels::sampler {

/// Where a running sum over the bins reaches a goal.
struct Crossing {
  int bin;
  uint64_t rest;  ///< The part of the goal that falls to this bin; at least 1.
};

/// Weights are held as two words, because only 32-bit addition is a native atomic in shared memory.
class Histogram {
 public:
  static constexpr int bytes_per_thread = bins_per_thread * sizeof(uint64_t);

  /// `memory` is 16-byte aligned and has `bytes_per_thread` for each thread.
  __device__ explicit Histogram(void* memory) : low_(static_cast<uint32_t*>(memory)), high_(low_ + bins()) {}

  __device__ static int bins() { return blockDim.x * bins_per_thread; }

  /// A block-wide barrier.
  __device__ void clear() {
    reinterpret_cast<uint4*>(low_)[threadIdx.x] = {};
    reinterpret_cast<uint4*>(high_)[threadIdx.x] = {};
    __syncthreads();
  }

  __device__ void add(int bin, uint64_t weight) {
    const auto low = static_cast<uint32_t>(weight);
    auto high = static_cast<uint32_t>(weight >> 32);
    if (low != 0) high += atomicAdd(&low_[bin], low) > ~low;
    if (high != 0) atomicAdd(&high_[bin], high);
  }

  /// A thread's own bins, from `threadIdx.x * bins_per_thread` on.
  struct Share {
    uint64_t weights[bins_per_thread];
  };

  /// Waits for the block's additions and reads this thread's bins.
  __device__ Share finish() const {
    static_assert(bins_per_thread == 4);
    __syncthreads();
    const uint4 low = reinterpret_cast<const uint4*>(low_)[threadIdx.x];
    const uint4 high = reinterpret_cast<const uint4*>(high_)[threadIdx.x];
    const auto join = [](uint64_t upper, uint32_t lower) { return upper << 32 | lower; };
    return {{join(high.x, low.x), join(high.y, low.y), join(high.z, low.z), join(high.w, low.w)}};
  }

 private:
  uint32_t* low_;
  uint32_t* high_;
};

/// Finds where a block's bins add up to `goal_of(total)`, which must be in 1..total. A block-wide barrier.
template <class GoalOf>
__device__ Crossing find_crossing(const Histogram::Share& share, GoalOf goal_of) {
  __shared__ Crossing crossing;
  uint64_t sum = 0;
#pragma unroll
  for (const uint64_t weight : share.weights) sum += weight;
  const Prefix prefix = block_prefix(sum);
  const uint64_t goal = goal_of(prefix.total);

  if (prefix.before < goal && goal <= prefix.before + sum) {
    uint64_t before = prefix.before;
#pragma unroll
    for (int i = 0; i < bins_per_thread; ++i) {
      if (before < goal) crossing = {static_cast<int>(threadIdx.x) * bins_per_thread + i, goal - before};
      before += share.weights[i];
    }
  }
  __syncthreads();
  return crossing;
}

/// Merges a thread's consecutive additions to one bin. Otherwise tied logits would contend for one atomic.
class RunAdder {
 public:
  __device__ explicit RunAdder(Histogram histogram) : histogram_(histogram) {}

  __device__ void add(int bin, uint64_t weight) {
    if (bin != bin_) flush();
    bin_ = bin;
    weight_ += weight;
  }

  __device__ void flush() {
    histogram_.add(bin_, weight_);
    weight_ = 0;
  }

 private:
  Histogram histogram_;
  int bin_ = 0;
  uint64_t weight_ = 0;
};

}  // namespace warpsift::kernels::sampler
