// The launcher of sampler.verify. It allocates nothing and never waits, so a CUDA graph can capture it.
#pragma once

#include "kernels/sampler/common/sampler.hpp"

namespace warpsift::kernels::sampler {

/// Probabilities [rows, positions, vocab] on the device. They need no alignment beyond that of an element.
struct Distributions {
  const void* data = nullptr;
  int64_t row_stride = 0;  ///< In elements, as is the next.
  int64_t position_stride = 0;
};

/// A chain of drafts for each row. Arrays are on the device.
struct Chains {
  Element element = Element::float32;
  int rows = 0;
  int drafts = 0;
  int vocab = 0;
  Distributions target;             ///< `drafts` + 1 positions.
  Distributions draft;              ///< Null if the drafts were certain.
  IndexArray draft_tokens;          ///< [rows, drafts]. One outside the vocabulary ends its chain.
  const int32_t* greedy = nullptr;  ///< [rows]; may be null.

  const float* accept_uniforms = nullptr;  ///< [rows, drafts], in [0, 1). If null, they come from the seed.
  const float* draw_uniforms = nullptr;    ///< [rows], likewise.
  const int64_t* seed = nullptr;           ///< One number; null is 0.
  const int64_t* offset = nullptr;  ///< Likewise. A call uses `drafts` + 1 places in each row's stream.

  IndexArray tokens;    ///< [rows, drafts + 1]: the accepted drafts, one more token, then -1.
  IndexArray accepted;  ///< [rows]; may be null.
};

/// Accepts drafts and draws the token after them, so that the tokens follow the target's distribution.
cudaError_t verify(const Chains& chains, cudaStream_t stream);

}  // namespace warpsift::kernels::sampler
