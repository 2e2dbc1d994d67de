// A correct base for faults: decode attention in float32, with each context split among a block's warps.
//
// The context is cut into partitions, which start at the first block that the window touches. The warps take
// them in turn, each with an online softmax of its own, and the first warp merges the results.
#include <algorithm>
#include <warpsift/plugin.hpp>

namespace warpsift::kernels {
namespace {

constexpr int lanes = 32;
constexpr int partition_size = 512;
constexpr int most_splits = 32;

struct Decode {
  const float *query, *keys, *values;
  const int *seq_lens, *block_table;
  float* out;
  int group, head_size, block_size, width, window;
  float scale;

  /// The first position that the last token of a request sees.
  __device__ int window_start(int length) const {
    return window > 0 && length > window ? length - window : 0;
  }
  __device__ int first_block(int length) const { return window_start(length) / block_size; }
  __device__ int partitions(int length) const {
    return (length - first_block(length) * block_size + partition_size - 1) / partition_size;
  }
};

struct Softmax {
  float peak, total;
};

/// Adds up to 32 keys to a warp's softmax and to its weighted sum of values.
__device__ void attend_to(const Decode& a, const float* query, int first, int count, Softmax& softmax,
                          float* mixed) {
  int64_t place = 0;
  float score = -INFINITY;
  if (threadIdx.x < count) {
    const int position = first + threadIdx.x;
    const int64_t block = a.block_table[blockIdx.x * a.width + position / a.block_size];
    const int64_t slot = block * a.block_size + position % a.block_size;
    place = (slot * (gridDim.y / a.group) + blockIdx.y / a.group) * a.head_size;
    score = 0;
    for (int i = 0; i < a.head_size; ++i) score += query[i] * a.scale * a.keys[place + i];
  }
  float peak = fmaxf(softmax.peak, score);
  for (int step = lanes / 2; step > 0; step /= 2) peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, step));
  const float decay = expf(softmax.peak - peak), weight = expf(score - peak);
  const auto sum = [](float value) {
    for (int step = lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
    return value;
  };
  softmax = {peak, softmax.total * decay + sum(weight)};
  for (int i = 0; i < a.head_size; ++i) {
    const float part = sum(threadIdx.x < count ? weight * a.values[place + i] : 0);
    if (i % lanes == threadIdx.x) mixed[i] = mixed[i] * decay + part;
  }
}

/// A block attends with one head of one request.
__global__ void __launch_bounds__(lanes* most_splits) decode_kernel(const Decode a) {
  __shared__ Softmax of_split[most_splits];
  extern __shared__ float mixed[];
  const int length = a.seq_lens[blockIdx.x];
  if (length == 0) return;
  const int64_t row = (int64_t{blockIdx.x} * gridDim.y + blockIdx.y) * a.head_size;
  const int partitions = a.partitions(length);
  const int split = threadIdx.y, splits = min(partitions, blockDim.y);

  if (split < splits) {
    Softmax softmax{-INFINITY, 0};
    for (int i = threadIdx.x; i < a.head_size; i += lanes) mixed[split * a.head_size + i] = 0;
    for (int partition = split; partition < partitions; partition += splits) {
      const int start = a.first_block(length) * a.block_size + partition * partition_size;
      const int end = min(start + partition_size, length);
      for (int first = max(start, a.window_start(length)); first < end; first += lanes)
        attend_to(a, a.query + row, first, min(lanes, end - first), softmax, mixed + split * a.head_size);
    }
    if (threadIdx.x == 0) of_split[split] = softmax;
  }
  __syncthreads();
  if (split > 0) return;

  float peak = -INFINITY;
  for (int other = 0; other < splits; ++other) peak = fmaxf(peak, of_split[other].peak);
  for (int i = threadIdx.x; i < a.head_size; i += lanes) {
    float total = 0, sum = 0;
    for (int other = 0; other < splits; ++other) {
      const float share = expf(of_split[other].peak - peak);
      total += share * of_split[other].total;
      sum += share * mixed[other * a.head_size + i];
    }
    a.out[row + i] = sum / total;
  }
}

void run(const plugin::Call& call) {
  const plugin::Tensor query = call["query"], keys = call["key_cache"], table = call["block_table"];
  if (query.size(0) == 0) return;
  Decode a{query.data<float>(),          keys.data<float>(), call["value_cache"].data<float>(),
           call["seq_lens"].data<int>(), table.data<int>(),  call["out"].data<float>()};
  a.group = query.size(1) / keys.size(2);
  a.head_size = query.size(2);
  a.block_size = keys.size(1);
  a.width = table.size(1);
  a.window = call.find("window") ? call["window"].scalar<int>() : 0;
  a.scale = call["scale"].scalar<float>();
  const int splits = std::min((a.width * a.block_size - 1) / partition_size + 1, most_splits);
  decode_kernel<<<dim3(query.size(0), query.size(1)), dim3(lanes, splits),
                  splits * a.head_size * sizeof(float), call.stream()>>>(a);
  plugin::require(cudaGetLastError());
}

}  // namespace

plugin::Entry kv_split_decode() {
  constexpr const char* contract = R"({
    "index_dtypes": ["int32"], "layouts": [], "arguments": ["window"], "omissible": ["window"],
    "limits": {"head_size": {"max": 256}, "block_size": {"multiple_of": 16, "max": 256}},
    "working_dtype": "float32", "capturable": true, "repeatable": true
  })";
  return {"kv.attend", "kv.attend", contract, run};
}

}  // namespace warpsift::kernels
