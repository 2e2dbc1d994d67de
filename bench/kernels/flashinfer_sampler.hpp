// FlashInfer's sampling launchers, for contiguous float32 rows.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace warpsift::bench {

/// Launches on one stream, for one number of rows. Settings are device arrays with a value per row.
struct FlashInfer {
  static constexpr size_t state_bytes = size_t{1} << 20;
  /// Enough for 256 rows of 262,144.
  static constexpr size_t scratch_bytes = size_t{64} << 20;

  int rows;
  void* state;  ///< Zeroed once, and kept between calls.
  void* scratch;
  cudaStream_t stream;

  void softmax(float* logits, int vocab, float* probs) const;
  void top_k_mask(float* logits, int vocab, int32_t* top_k, float* masked) const;
  /// The k largest of each row, in no order.
  void top_k(float* logits, int vocab, int k, bool deterministic, float* values, int32_t* indices) const;
  void top_p_renorm(float* probs, int vocab, float* top_p, float* renormalised) const;
  void top_p_sample(float* probs, int vocab, float* top_p, uint64_t seed, int32_t* tokens, bool* valid) const;
  void joint_sample(float* probs, int vocab, int32_t* top_k, float* top_p, uint64_t seed, int32_t* tokens,
                    bool* valid) const;
};

}  // namespace warpsift::bench
