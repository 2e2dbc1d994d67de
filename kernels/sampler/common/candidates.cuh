// The logits that a search still has to look at.
#pragma once

#include "kernels/sampler/common/row.cuh"
#include "kernels/sampler/common/window.cuh"

namespace warpsift::kernels::sampler {

/// Calls `visit(logit, count)`, in some thread, for the row's logits in `window`. Ties may come as one call.
template <class T, class Visit>
__device__ void for_each_in(const Row<T>& row, Window window, Visit visit) {
  row.for_each_chunk(
      window.low,
      [&](int, const Chunk<T>& chunk) {
        chunk.for_each([&](float logit) {
          if (window.contains(logit)) visit(logit, 1U);
        });
      },
      [&](int, uint32_t ties) { visit(window.low, ties); });
}

/// A logit and how often it occurs.
struct alignas(8) Candidate {
  float logit;
  uint32_t count;
};

constexpr int candidates_per_thread = 4;

/// Reads a row through a cache in shared memory, which holds the logits of the last window that fitted.
template <class T>
class Candidates {
 public:
  /// `cache` has `candidates_per_thread` places for each thread.
  __device__ Candidates(const Row<T>& row, Candidate* cache) : row_(row), cache_(cache) {}

  /// Works like `for_each_in`, but reads the cache if that holds the window.
  template <class Visit>
  __device__ void for_each(Window window, Visit visit) const {
    if (cached_.contains(window)) {
      for_each_cached(window, visit);
    } else {
      for_each_in(row_, window, visit);
    }
  }

  /// The tightest window around the logits of `window` that pass `test`, which must accept one unbroken range
  /// that is not empty. Caches them if they fit. A block-wide barrier.
  template <class Test>
  __device__ Window narrow(Window window, Test test) {
    __shared__ int appended;
    Window found{INFINITY, -INFINITY};
    const auto widen = [&](float logit) { found = {fminf(found.low, logit), fmaxf(found.high, logit)}; };

    if (cached_.contains(window)) {
      for_each_cached(window, [&](float logit, uint32_t) {
        if (test(logit)) widen(logit);
      });
      return {-block_max(-found.low), block_max(found.high)};
    }

    if (threadIdx.x == 0) appended = 0;
    __syncthreads();
    const int capacity = blockDim.x * candidates_per_thread;
    int place = 0;
    const auto append = [&](Candidate candidate) {
      if (place < capacity) place = atomicAdd(&appended, 1);
      if (place < capacity) cache_[place] = candidate;
    };
    // Many ties at the window's lower end would fill the cache, so each thread lists its share of them as one
    // candidate.
    Candidate plateau{window.low, 0};
    for_each_in(row_, window, [&](float logit, uint32_t count) {
      if (!test(logit)) return;
      widen(logit);
      if (logit == window.low) {
        plateau.count += count;
      } else {
        append({logit, count});
      }
    });
    if (plateau.count != 0) append(plateau);
    found.low = -block_max(-found.low);
    size_ = appended;
    found.high = block_max(found.high);
    cached_ = size_ <= capacity ? found : Window{INFINITY, -INFINITY};
    return found;
  }

 private:
  template <class Visit>
  __device__ void for_each_cached(Window window, Visit visit) const {
#pragma unroll 1
    for (int i = threadIdx.x; i < size_; i += blockDim.x) {
      const Candidate candidate = cache_[i];
      if (window.contains(candidate.logit)) visit(candidate.logit, candidate.count);
    }
  }

  const Row<T>& row_;
  Candidate* cache_;
  Window cached_{INFINITY, -INFINITY};
  int size_ = 0;
};

}  // namespace warpsift::kernels::sampler
