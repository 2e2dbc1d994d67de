// A warpsift target for layer.rms_norm. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. `warpsift list --op layer.rms_norm` lists the arguments.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <warpsift/plugin.hpp>
#include <warpsift/views.cuh>

using warpsift::plugin::Call;
using warpsift::plugin::Rows;
using warpsift::plugin::Tensor;

constexpr int most_warps = 8;

/// 16 bytes of a row. They move as one vector if they are aligned and within the `left` elements that remain.
template <class T>
struct alignas(16) Chunk {
  static constexpr int size = 16 / sizeof(T);
  T values[size];

  __device__ static bool is_vector(const T* place, int64_t left) {
    return left >= size && reinterpret_cast<uintptr_t>(place) % 16 == 0;
  }
  __device__ static Chunk load(const T* from, int64_t left) {
    if (is_vector(from, left)) return *reinterpret_cast<const Chunk*>(from);
    Chunk chunk;
    for (int i = 0; i < size; ++i) chunk.values[i] = i < left ? from[i] : T(0.0F);
    return chunk;
  }
  __device__ void store(T* to, int64_t left) const {
    if (is_vector(to, left)) {
      *reinterpret_cast<Chunk*>(to) = *this;
    } else {
      for (int i = 0; i < size && i < left; ++i) to[i] = values[i];
    }
  }
  __device__ float operator[](int i) const { return values[i]; }
};

/// A block reads one row twice: to add the residual and sum the squares, and to scale it.
template <class T>
__global__ void rms_norm_kernel(Rows<const T> x, Rows<T> residual, const T* weight, float eps,
                                float weight_offset, Rows<T> out, int64_t hidden) {
  __shared__ float of_warp[most_warps];
  constexpr int size = Chunk<T>::size;
  const int64_t token = blockIdx.x;
  float squares = 0;
  for (int64_t first = threadIdx.x * size; first < hidden; first += blockDim.x * size) {
    Chunk<T> chunk = Chunk<T>::load(x[token] + first, hidden - first);
    if (residual.data) {
      const Chunk<T> other = Chunk<T>::load(residual[token] + first, hidden - first);
      for (int i = 0; i < size; ++i) chunk.values[i] = chunk[i] + other[i];
      chunk.store(residual[token] + first, hidden - first);
    }
    for (int i = 0; i < size; ++i) squares += chunk[i] * chunk[i];
  }
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = squares;
  __syncthreads();
  float total = 0;
  for (int warp = 0; warp < blockDim.x / 32; ++warp) total += of_warp[warp];
  const float scale = rsqrtf(total / hidden + eps);

  const T* const row = residual.data ? residual[token] : x[token];
  for (int64_t first = threadIdx.x * size; first < hidden; first += blockDim.x * size) {
    Chunk<T> chunk = Chunk<T>::load(row + first, hidden - first);
    const Chunk<T> weights = Chunk<T>::load(weight + first, hidden - first);
    for (int i = 0; i < size; ++i) chunk.values[i] = chunk[i] * scale * (weights[i] + weight_offset);
    chunk.store(out[token] + first, hidden - first);
  }
}

template <class T>
void launch(const Call& call) {
  const Tensor x = call["x"], unit_offset = call.find("unit_offset");
  const int64_t needed = (x.size(1) - 1) / (32 * Chunk<T>::size) + 1;
  const int warps = needed < most_warps ? needed : most_warps;
  rms_norm_kernel<T><<<x.size(0), 32 * warps, 0, call.stream()>>>(
      x, call.find("residual"), call["weight"].data<T>(), call["eps"].scalar<float>(),
      unit_offset ? unit_offset.scalar<float>() : 0, call["out"], x.size(1));
}

void rms_norm(const Call& call) {
  const Tensor x = call["x"];
  if (x.size(0) == 0) return;
  (x.is_float32() ? launch<float> : x.is_float16() ? launch<__half> : launch<__nv_bfloat16>)(call);
  warpsift::plugin::require(cudaGetLastError());
}

constexpr char contract[] = R"({
  "dtypes": ["float32", "float16", "bfloat16"],
  "arguments": ["residual", "unit_offset"],
  "omissible": ["residual", "unit_offset"],
  "layouts": ["row_stride", "offset", "unaligned", "strided_output", "far"],
  "working_dtype": "float32", "capturable": true, "repeatable": true, "batch_invariant": true
})";

WARPSIFT_PLUGIN({"rms_norm", "layer.rms_norm", contract, rms_norm})
