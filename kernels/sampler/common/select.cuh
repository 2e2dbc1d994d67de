// Block-wide searches for the top-k and top-p cutoffs, without a sort.
#pragma once

#include "kernels/sampler/common/candidates.cuh"
#include "kernels/sampler/common/histogram.cuh"
#include "kernels/sampler/common/mass.cuh"

namespace warpsift::kernels::sampler {

/// Bins the weights of what `for_each(visit)` visits, and gives this thread's bins. A block-wide barrier.
template <class ForEach, class Weigh>
__device__ Histogram::Share bin_weights(Histogram histogram, Binning binning, Weigh weigh, ForEach for_each) {
  histogram.clear();
  RunAdder adder(histogram);
  for_each([&](float logit, uint32_t count) { adder.add(binning(logit), weigh(logit) * count); });
  adder.flush();
  return histogram.finish();
}

/// The largest logit x of `window` such that those from x up weigh at least `goal_of(weight of the window)`.
///
/// Each round bins the window and narrows it to the bin in which the goal is reached, until one value is
/// left. `first_bins`, unless null, is the first round's histogram.
template <class T, class Weigh, class GoalOf>
__device__ float select(Candidates<T>& candidates, Histogram histogram, Window window, Weigh weigh,
                        GoalOf goal_of, const uint64_t* first_bins) {
  Crossing crossing{};
  for (bool first = true; window.low < window.high; first = false) {
    const Binning binning(window, Histogram::bins(), first ? Spacing::by_value : Spacing::by_bits);
    const Histogram::Share share =
        first && first_bins != nullptr
            ? reinterpret_cast<const Histogram::Share*>(first_bins)[threadIdx.x]
            : bin_weights(histogram, binning, weigh, [&](auto visit) { candidates.for_each(window, visit); });
    crossing = find_crossing(share, [&](uint64_t total) { return first ? goal_of(total) : crossing.rest; });
    window = candidates.narrow(binning.around(crossing.bin, window),
                               [&](float logit) { return binning(logit) == crossing.bin; });
  }
  return window.low;
}

/// A finite value that is no more than the k-th largest finite logit, from each thread's `Row::thread_max`.
///
/// If the maxima of k threads reach a value, then at least k logits do. The result is such a value that few
/// more than k threads reach, and only the chunks that reach it are read again.
__device__ inline float top_k_floor(float thread_max, float max, int k) {
  // Bisects on the distance from the maximum, counted in floats. It is usually under two octaves.
  constexpr uint32_t two_octaves = (1U << 24) - 1;
  const uint32_t top = ordered_bits(max);
  const uint32_t limit = top - ordered_bits(-FLT_MAX);
  const uint32_t mine = top - ordered_bits(thread_max);
  const auto within = [&](uint32_t distance) { return __syncthreads_count(mine <= min(distance, limit)); };

  uint32_t distance = two_octaves;
  int reached = within(distance);
  if (reached < k) {
    distance = UINT32_MAX;
    reached = within(distance);
  }
#pragma unroll 1
  for (uint32_t bit = distance / 2 + 1; bit != 0 && reached > k + k / 8; bit /= 2) {
    const int nearer = within(distance - bit);
    if (nearer < k) continue;
    distance -= bit;
    reached = nearer;
  }
  return from_ordered_bits(top - min(distance, limit));
}

/// The k-th largest logit of `window`, or its least if it has fewer.
template <class T>
__device__ float top_k_cutoff(Candidates<T>& candidates, Histogram histogram, Window window, int k) {
  if (window.low < window.high) window = candidates.narrow(window, [](float) { return true; });
  return select(
      candidates, histogram, window, [](float) { return uint64_t{1}; },
      [k](uint64_t total) { return min(total, static_cast<uint64_t>(k)); }, nullptr);
}

/// The least logit that top-p keeps of those from `cutoff` up: the larger ones hold less than `p` of their
/// mass. The maximum is always kept.
template <class T>
__device__ float top_p_cutoff(Candidates<T>& candidates, Histogram histogram, Mass mass, float cutoff,
                              float p, const uint64_t* first_bins) {
  return select(
      candidates, histogram, mass.window(cutoff), mass, [p](uint64_t total) { return share_of(total, p); },
      first_bins);
}

/// The least logit whose mass is `min_p` of the maximum's. Rounded up, so no logit under the exact bound
/// passes.
__device__ inline float min_p_cutoff(const Settings& settings, float max) {
  if (!(settings.min_p > 0)) return -FLT_MAX;
  return fmaxf(__fmaf_ru(settings.temperature, logf(fminf(settings.min_p, 1)), max), -FLT_MAX);
}

}  // namespace warpsift::kernels::sampler
