// A warpsift target for kv.attend. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. `warpsift list --op kv.attend` lists the arguments.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <warpsift/plugin.hpp>
#include <warpsift/views.cuh>

using warpsift::plugin::Call;
using warpsift::plugin::Ints;
using warpsift::plugin::Tensor;

constexpr int most_head_size = 512;

/// A tensor whose last dimension is dense. `data` is null if the call lacks the tensor.
template <class T>
struct View {
  T* data;
  int64_t strides[3] = {};
  View(Tensor tensor) : data(tensor.data<T>()) {
    for (int i = 0; tensor && i + 1 < tensor.rank(); ++i) strides[i] = tensor.stride(i);
  }
  __device__ T* at(int64_t i, int64_t j = 0, int64_t k = 0) const {
    return data + i * strides[0] + j * strides[1] + k * strides[2];
  }
};

template <class T>
struct Attention {
  View<T> query, keys, values, out;
  View<float> sinks, lse;
  Ints query_starts, seq_lens, block_table;
  int64_t requests, group, head_size, block_size, window;
  float scale, soft_cap;
};

/// The request that a token belongs to, or `requests` for a padding token.
__device__ int64_t request_of(const Ints& starts, int64_t requests, int64_t token) {
  int64_t low = 0, high = requests;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    if (starts(middle + 1) <= token) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/// A warp computes one head of one token. It scores 32 keys at a time, and keeps an online softmax.
template <class T>
__global__ void attend_kernel(const Attention<T> a) {
  __shared__ float query[most_head_size], mixed[most_head_size], weights[32];
  __shared__ const T* values[32];
  const int64_t token = blockIdx.x, head = blockIdx.y, kv_head = head / a.group;
  const int64_t request = a.query_starts.data ? request_of(a.query_starts, a.requests, token) : token;
  if (request == a.requests || a.seq_lens(request) == 0) return;
  const int64_t end =
      a.seq_lens(request) - (a.query_starts.data ? a.query_starts(request + 1) - 1 - token : 0);
  const int64_t begin = a.window > 0 && end > a.window ? end - a.window : 0;
  for (int i = threadIdx.x; i < a.head_size; i += 32) {
    query[i] = static_cast<float>(a.query.at(token, head)[i]) * a.scale;
    mixed[i] = 0;
  }

  float peak = a.sinks.data ? a.sinks.data[head] : -INFINITY;
  float total = a.sinks.data ? 1 : 0;
  for (int64_t first = begin; first < end; first += 32) {
    __syncwarp();
    const int count = min(end - first, int64_t{32});
    float score = -INFINITY;
    if (threadIdx.x < count) {
      const int64_t position = first + threadIdx.x, block = a.block_table(request, position / a.block_size);
      const T* const key = a.keys.at(block, position % a.block_size, kv_head);
      values[threadIdx.x] = a.values.at(block, position % a.block_size, kv_head);
      score = 0;
      for (int i = 0; i < a.head_size; ++i) score += query[i] * static_cast<float>(key[i]);
      if (a.soft_cap > 0) score = a.soft_cap * tanhf(score / a.soft_cap);
    }
    float higher = fmaxf(peak, score);
    for (int lanes = 16; lanes > 0; lanes /= 2) higher = fmaxf(higher, __shfl_xor_sync(~0U, higher, lanes));
    const float decay = expf(peak - higher);
    float sum = weights[threadIdx.x] = expf(score - higher);
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
    peak = higher;
    total = total * decay + sum;
    __syncwarp();
    for (int i = threadIdx.x; i < a.head_size; i += 32) {
      float part = 0;
      for (int key = 0; key < count; ++key) part += weights[key] * static_cast<float>(values[key][i]);
      mixed[i] = mixed[i] * decay + part;
    }
  }
  for (int i = threadIdx.x; i < a.head_size; i += 32) a.out.at(token, head)[i] = mixed[i] / total;
  if (a.lse.data && threadIdx.x == 0) a.lse.at(token)[head] = peak + logf(total);
}

template <class T>
void launch(const Call& call) {
  const Tensor query = call["query"], keys = call["key_cache"], window = call.find("window"),
               cap = call.find("soft_cap");
  const Attention<T> attention{query,
                               keys,
                               call["value_cache"],
                               call["out"],
                               call.find("sinks"),
                               call.find("lse"),
                               call.find("query_starts"),
                               call["seq_lens"],
                               call["block_table"],
                               call["seq_lens"].size(0),
                               query.size(1) / keys.size(2),
                               query.size(2),
                               keys.size(1),
                               window ? window.scalar<int64_t>() : 0,
                               call["scale"].scalar<float>(),
                               cap ? cap.scalar<float>() : 0};
  attend_kernel<<<dim3(query.size(0), query.size(1)), 32, 0, call.stream()>>>(attention);
}

void attend(const Call& call) {
  const Tensor query = call["query"];
  if (query.size(0) == 0) return;
  (query.is_float32() ? launch<float> : query.is_float16() ? launch<__half> : launch<__nv_bfloat16>)(call);
  warpsift::plugin::require(cudaGetLastError());
}

constexpr char contract[] = R"({
  "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
  "arguments": ["query_starts", "window", "soft_cap", "sinks", "lse"],
  "omissible": ["query_starts", "window", "soft_cap", "sinks", "lse"],
  "table_padding": "sentinel",
  "layouts": ["row_stride", "inner_strides", "hnd", "offset", "unaligned", "strided_output", "far"],
  "working_dtype": "float32", "capturable": true, "repeatable": true, "batch_invariant": true
})";

WARPSIFT_PLUGIN({"attend", "kv.attend", contract, attend})
