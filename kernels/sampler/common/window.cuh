// Ranges of logits, and their division into bins.
#pragma once

#include "kernels/sampler/common/collectives.cuh"

namespace warpsift::kernels::sampler {

/// A closed range of finite logits.
struct Window {
  float low;
  float high;

  __device__ bool contains(float logit) const { return logit >= low && logit <= high; }
  __device__ bool contains(Window other) const { return other.low >= low && other.high <= high; }
};

enum class Spacing {
  by_value,  ///< Bins are about equally wide, which spreads usual logits best.
  by_bits,   ///< Bins span equally many floats, which parts any two values in a few rounds.
};

/// Sends the logits of a window to bins, the largest to bin 0. Equal logits, -0 and +0 too, share a bin.
class Binning {
 public:
  /// `bins` is a power of two.
  __device__ Binning(Window window, int bins, Spacing spacing) {
    // The bias moves the window to where its ends differ by less than a factor of two, so that floats are
    // evenly spaced in it. Rounding may merge neighbours, but never reorders them.
    bias_ = fmaf(1.125F, window.high - window.low, -window.low);
    if (spacing == Spacing::by_bits || !isfinite(window.high + bias_)) bias_ = 0;
    top_ = position(window.high);
    shift_ = max(0, __clz(bins - 1) - __clz(top_ - position(window.low)));
  }

  __device__ int operator()(float logit) const { return (top_ - position(logit)) >> shift_; }

  /// A part of `window` that holds all of `bin` and little else. It is quicker to test than the bin.
  __device__ Window around(int bin, Window window) const {
    const uint32_t start = top_ - (static_cast<uint32_t>(bin) << shift_);
    const uint32_t width = 1U << shift_;
    if (bin != 0) window.high = fminf(window.high, __fadd_ru(from_ordered_bits(start + 1), -bias_));
    if (bin != (*this)(window.low))
      window.low = fmaxf(window.low, __fadd_rd(from_ordered_bits(start - width), -bias_));
    return window;
  }

 private:
  // Even a bias of 0 is added: it turns -0 into +0.
  __device__ uint32_t position(float logit) const { return ordered_bits(__fadd_rn(logit, bias_)); }

  float bias_;
  uint32_t top_;
  int shift_;
};

}  // namespace warpsift::kernels::sampler
