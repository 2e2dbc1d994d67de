// The launcher of sampler.select. It allocates nothing and never waits, so a CUDA graph can capture it.
#pragma once

#include "kernels/sampler/common/sampler.hpp"

namespace warpsift::kernels::sampler {

constexpr int max_top_k = 2048;
constexpr int max_top_k_vocab = 1 << 24;

/// The scores, and where the k largest of each row go.
struct TopK {
  Matrix scores;
  Element element = Element::float32;
  int rows = 0;
  int vocab = 0;           ///< 1 to `max_top_k_vocab`.
  int k = 0;               ///< 1 to `max_top_k`.
  IndexArray lengths;      ///< How many scores of each row compete; null for all.
  IndexArray indices;      ///< [rows, k]. A row with fewer than k scores ends in -1.
  void* values = nullptr;  ///< [rows, k] of the scores' type, -inf beside an index of -1; may be null.
};

/// Lists each row's k largest scores from the largest down. Of equal ones, the lower index comes first.
cudaError_t top_k(const TopK& job, cudaStream_t stream);

}  // namespace warpsift::kernels::sampler
