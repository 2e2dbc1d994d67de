// A warpsift target for layer.rope. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. `warpsift list --op layer.rope` lists the arguments.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <warpsift/plugin.hpp>

using warpsift::plugin::Call;
using warpsift::plugin::Tensor;

constexpr int threads = 64;

/// A tensor [tokens, count, head_size]. `count` is 0 if the call lacks the tensor.
template <class T>
struct Heads {
  T* data = nullptr;
  int64_t count = 0, token_stride = 0, head_stride = 0;
  Heads(Tensor tensor) {
    if (!tensor) return;
    data = tensor.data<T>();
    count = tensor.size(1);
    token_stride = tensor.stride(0);
    head_stride = tensor.stride(1);
  }
};

/// The threads divide the pairs of all of a token's heads. `angles` holds the cosines and then the sines.
template <class T, class Angle>
__device__ void rotate(const Heads<T>& heads, int64_t token, const Angle* angles, int pairs,
                       bool interleaved) {
  for (int64_t i = threadIdx.x; i < heads.count * pairs; i += threads) {
    T* const head = heads.data + token * heads.token_stride + i / pairs * heads.head_stride;
    const int pair = i % pairs;
    T& first = head[interleaved ? 2 * pair : pair];
    T& second = head[interleaved ? 2 * pair + 1 : pairs + pair];
    const float x = first, y = second, cosine = angles[pair], sine = angles[pairs + pair];
    first = x * cosine - y * sine;
    second = y * cosine + x * sine;
  }
}

/// A block rotates one token's query and key.
template <class T, class Angle>
__global__ void rope_kernel(Heads<T> query, Heads<T> key, const void* positions, bool wide_positions,
                            const Angle* table, int64_t table_stride, int pairs, bool interleaved) {
  const int64_t token = blockIdx.x;
  const int64_t position = wide_positions ? static_cast<const int64_t*>(positions)[token]
                                          : static_cast<const int*>(positions)[token];
  rotate(query, token, table + position * table_stride, pairs, interleaved);
  rotate(key, token, table + position * table_stride, pairs, interleaved);
}

template <class T, class Angle>
void launch_with(const Call& call, Tensor table) {
  const Tensor query = call["query"], positions = call["positions"], interleaved = call.find("interleaved");
  const int pairs = table.size(1) / 2;
  rope_kernel<T><<<query.size(0), threads, 0, call.stream()>>>(
      query, call.find("key"), positions.data(), positions.is_int64(), table.data<Angle>(), table.stride(0),
      pairs, interleaved && interleaved.scalar<bool>());
}

template <class T>
void launch(const Call& call) {
  if (const Tensor table = call.find("cos_sin")) return launch_with<T, T>(call, table);
  launch_with<T, float>(call, call["cos_sin_float32"]);
}

void rope(const Call& call) {
  const Tensor query = call["query"];
  if (query.size(0) == 0) return;
  (query.is_float32() ? launch<float> : query.is_float16() ? launch<__half> : launch<__nv_bfloat16>)(call);
  warpsift::plugin::require(cudaGetLastError());
}

constexpr char contract[] = R"({
  "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
  "arguments": ["cos_sin", "cos_sin_float32", "interleaved", "key"],
  "omissible": ["cos_sin", "cos_sin_float32", "interleaved", "key"],
  "layouts": ["row_stride", "inner_strides", "offset", "unaligned", "far"],
  "working_dtype": "float32", "capturable": true, "repeatable": true, "batch_invariant": true
})";

WARPSIFT_PLUGIN({"rope", "layer.rope", contract, rope})
