// Launchers of the sampler kernels. They allocate nothing and never wait, so a CUDA graph can capture them.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace warpsift::kernels::sampler {

/// The longest row whose fixed-point mass fits 64 bits.
constexpr int max_vocab = 1 << 22;

enum class Element { float32, float16, bfloat16 };

/// Rows on the device. They need no alignment beyond that of an element.
struct Matrix {
  void* data = nullptr;
  int64_t row_stride = 0;  ///< In elements.
};

/// A device array of int32 or int64.
struct IndexArray {
  void* data = nullptr;
  bool is_int64 = false;
};

/// The logits and how to filter them. Arrays are on the device, hold one value per output row and may be
/// null.
struct Batch {
  Matrix logits;
  Element element = Element::float32;
  int rows = 0;                        ///< Output rows, padding included.
  int vocab = 0;                       ///< 1 to `max_vocab`.
  IndexArray indices;                  ///< The row of `logits` that each output row reads.
  const float* temperature = nullptr;  ///< 0 is greedy.
  IndexArray top_k;                    ///< 1 is greedy; off unless in 1..vocab-1.
  const float* top_p = nullptr;        ///< Off at 1.
  const float* min_p = nullptr;        ///< Off at 0.
  const int32_t* real_rows = nullptr;  ///< One count. Rows from it on are neither read nor written.
};

/// The random stream of each output row, and where its token goes.
struct Draws {
  const int64_t* seeds = nullptr;
  const int64_t* offset = nullptr;  ///< The position that is read in every stream; null means 0.
  IndexArray tokens;
};

/// The scratch that `filter` and `sample` need. It is 8-byte aligned and may hold anything.
size_t workspace_bytes(int rows, int vocab);

/// Writes kept logits, divided by the temperature, and -inf for the rest. `out` has the logits' element type.
cudaError_t filter(const Batch& batch, Matrix out, void* workspace, cudaStream_t stream);

/// Draws a token from each filtered row. Unless it is null, float32 `log_probs` gets the distribution.
cudaError_t sample(const Batch& batch, const Draws& draws, Matrix log_probs, void* workspace,
                   cudaStream_t stream);

}  // namespace warpsift::kernels::sampler
