// A gather: a block per token and tile of columns, a thread per 16-byte vector (per element if rows are
// unaligned).
//
// A thread loads its vector from several of the token's rows at once, and adds them in float32 in slot order,
// so a token's bits depend on nothing but its own pairs. Each routed row is read once, and each output row
// written once.
#include "kernels/dispatcher/combine/combine.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>

#include "kernels/dispatcher/common/batch.cuh"

namespace warpsift::kernels::dispatcher {
namespace {

constexpr int most_threads = 128;
constexpr int vector_bytes = 16;
constexpr int rows_in_flight = 4;

template <class T, int width>
struct alignas(sizeof(T) * width) Vector {
  T elements[width];
};

template <class T, int width>
__global__ void __launch_bounds__(most_threads) gather_rows(CombineArguments a) {
  using Row = Vector<T, width>;
  const int token = blockIdx.x;
  const int column = (blockIdx.y * blockDim.x + threadIdx.x) * width;
  if (column >= a.hidden_size) return;
  const T* const source = static_cast<const T*>(a.expert_output.data) + column;
  const float* const token_weights = a.weights.data + token * a.weights.stride;
  const int slots = token < real_rows(a.real, a.tokens) ? a.top_k : 0;

  float sum[width] = {};
#pragma unroll 1
  for (int first = 0; first < slots; first += rows_in_flight) {
    // A pair that is not routed adds 0 * 0: its weight may be garbage.
    Row rows[rows_in_flight] = {};
    float weights[rows_in_flight] = {};
#pragma unroll
    for (int i = 0; i < rows_in_flight; ++i) {
      const int64_t row = first + i < slots ? index_at(a.positions, token, first + i) : -1;
      if (row < 0) continue;
      rows[i] = *reinterpret_cast<const Row*>(source + row * a.expert_output.stride);
      weights[i] = __ldg(token_weights + first + i);
    }
#pragma unroll
    for (int i = 0; i < rows_in_flight; ++i) {
#pragma unroll
      for (int j = 0; j < width; ++j)
        sum[j] = fmaf(weights[i], static_cast<float>(rows[i].elements[j]), sum[j]);
    }
  }

  Row result;
#pragma unroll
  for (int j = 0; j < width; ++j) result.elements[j] = static_cast<T>(sum[j]);
  *reinterpret_cast<Row*>(static_cast<T*>(a.combined.data) + token * a.combined.stride + column) = result;
}

template <class T>
void launch(const CombineArguments& a, cudaStream_t stream) {
  constexpr int width = vector_bytes / sizeof(T);
  const bool vectors = a.hidden_size % width == 0 && rows_aligned(a.expert_output, sizeof(T), vector_bytes) &&
                       rows_aligned(a.combined, sizeof(T), vector_bytes);
  const int length = vectors ? a.hidden_size / width : a.hidden_size;
  const int threads =
      static_cast<int>(std::min<int64_t>(most_threads, divide_up(length, warp_size) * warp_size));
  const dim3 grid(a.tokens, divide_up(length, threads));
  (vectors ? gather_rows<T, width> : gather_rows<T, 1>)<<<grid, threads, 0, stream>>>(a);
}

}  // namespace

cudaError_t combine(const CombineArguments& a, cudaStream_t stream) {
  if (a.tokens == 0 || a.hidden_size == 0) return cudaSuccess;
  if (a.type == RowType::float32) launch<float>(a, stream);
  if (a.type == RowType::float16) launch<__half>(a, stream);
  if (a.type == RowType::bfloat16) launch<__nv_bfloat16>(a, stream);
  return cudaGetLastError();
}

}  // namespace warpsift::kernels::dispatcher
