// A warpsift target for layer.quantize. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. `warpsift list --op layer.quantize` lists the arguments.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <warpsift/plugin.hpp>
#include <warpsift/views.cuh>

using warpsift::plugin::Call;
using warpsift::plugin::Rows;
using warpsift::plugin::Tensor;

constexpr int groups_per_block = 4;
constexpr float largest_float8 = 448;
/// The lower bound of a group's peak, so that a group of zeros gets a scale above 0.
constexpr float least_peak = 1e-10F;

template <class T>
struct Source {
  Rows<const T> rows;
  /// The distance from a gate element to its "up" element, or 0 if the rows have no gate.
  int64_t up_offset;

  __device__ float operator()(int64_t token, int64_t column) const {
    const float value = rows[token][column];
    if (up_offset == 0) return value;
    return value / (1 + expf(-value)) * static_cast<float>(rows[token][up_offset + column]);
  }
};

__device__ float power_of_two_above(float value) {
  return __uint_as_float((__float_as_uint(value) + 0x007FFFFF) & 0x7F800000);
}

/// A warp reads one group twice: to find its scale, and to convert it.
template <class T>
__global__ void quantize_kernel(Source<T> source, int64_t tokens, int64_t groups, int64_t group_size,
                                const float* peak_limit, bool power_of_two, Rows<__nv_fp8_e4m3> quantized,
                                Rows<float> scales) {
  const int64_t index = int64_t{blockIdx.x} * groups_per_block + threadIdx.y;
  if (index >= tokens * groups) return;
  const int64_t token = index / groups, group = index % groups;
  const int64_t first = group * group_size, end = first + group_size;

  float peak = 0;
  for (int64_t i = first + threadIdx.x; i < end; i += 32) peak = fmaxf(peak, fabsf(source(token, i)));
  for (int lanes = 16; lanes > 0; lanes /= 2) peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, lanes));
  if (peak_limit) peak = fminf(peak, *peak_limit);
  float scale = fmaxf(peak, least_peak) / largest_float8;
  if (power_of_two) scale = power_of_two_above(scale);

  if (threadIdx.x == 0) scales[token][group] = scale;
  // The conversion saturates.
  for (int64_t i = first + threadIdx.x; i < end; i += 32)
    quantized[token][i] = __nv_fp8_e4m3(source(token, i) / scale);
}

template <class T>
void launch(const Call& call) {
  const Tensor gate_up = call.find("gate_up"), power_of_two = call.find("power_of_two"),
               scales = call["scales"];
  const Source<T> source{gate_up ? gate_up : call["x"], gate_up ? gate_up.size(1) / 2 : 0};
  const int64_t blocks = (scales.size(0) * scales.size(1) + groups_per_block - 1) / groups_per_block;
  quantize_kernel<T><<<blocks, dim3(32, groups_per_block), 0, call.stream()>>>(
      source, scales.size(0), scales.size(1), call["group_size"].scalar<int64_t>(),
      call.find("peak_limit").data<float>(), power_of_two && power_of_two.scalar<bool>(), call["quantized"],
      scales);
}

void quantize(const Call& call) {
  const Tensor rows = call.find("gate_up") ? call["gate_up"] : call["x"];
  if (rows.size(0) == 0) return;
  (rows.is_float32() ? launch<float> : rows.is_float16() ? launch<__half> : launch<__nv_bfloat16>)(call);
  warpsift::plugin::require(cudaGetLastError());
}

constexpr char contract[] = R"({
  "dtypes": ["float32", "float16", "bfloat16"],
  "arguments": ["x", "gate_up", "peak_limit", "power_of_two"],
  "omissible": ["x", "gate_up", "peak_limit", "power_of_two"],
  "layouts": ["row_stride", "offset", "unaligned", "strided_output", "far"],
  "working_dtype": "float32", "capturable": true, "repeatable": true, "batch_invariant": true
})";

WARPSIFT_PLUGIN({"quantize", "layer.quantize", contract, quantize})
