// The op of examples/fused_writer, defined in C++, and a correct kernel for it.
//
// A block takes four tokens, and a warp one of them. The warp reads the key three times: for its mean square,
// for the largest magnitude after the rotation, and to convert it.
#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <vector>
#include <warpsift/define.hpp>
#include <warpsift/plugin.hpp>

namespace {

using namespace warpsift::define;

constexpr int tokens_per_block = 4;
constexpr float largest_float8 = 448;
constexpr float least_peak = 1e-4F;

void reference(Reference& call) {
  const Reals key = call.reals("key"), weight = call.reals("weight"), cos_sin = call.reals("cos_sin");
  const Reals cache = call.reals("cache"), scales = call.reals("scales");
  const int64_t head_size = key.size(1), pairs = head_size / 2, block_size = cache.size(1);
  std::vector<Real> rotated(head_size);
  for (int64_t token = 0; token < key.size(0); ++token) {
    const int64_t slot = call.ints("slots")(token), position = call.ints("positions")(token);
    if (slot < 0) continue;
    Sum squares;
    for (int64_t i = 0; i < head_size; ++i) squares += key(token, i) * key(token, i);
    const Real root = sqrt(squares.total() / static_cast<double>(head_size) + call.number("eps"));
    Real peak = least_peak;
    for (int64_t i = 0; i < pairs; ++i) {
      const Real x = key(token, i) / root * weight(i), y = key(token, pairs + i) / root * weight(pairs + i);
      rotated[i] = x * cos_sin(position, i) - y * cos_sin(position, pairs + i);
      rotated[pairs + i] = y * cos_sin(position, i) + x * cos_sin(position, pairs + i);
      peak = max(peak, max(abs(rotated[i]), abs(rotated[pairs + i])));
    }
    const Real scale = peak / largest_float8;
    scales(slot / block_size, slot % block_size) = scale;
    for (int64_t i = 0; i < head_size; ++i)
      cache(slot / block_size, slot % block_size, i) = rotated[i] / scale;
  }
}

Op fused_write() {
  return Op("example.fused_write", reference)
      .summary("Writes each normalized and rotated key to its slot in float8, with a scale of its own")
      .size(Size("tokens").padded())
      .size(Size("head_size").multiple_of(2).max("1024").typical({64, 128}))
      .size(Size("max_positions"))
      .size(Size("blocks"))
      .size(Size("block_size").max("256").typical({1, 16, 64}))
      .input("key", Floats({"tokens", "head_size"}))
      .input("weight", Floats({"head_size"}))
      .input("eps", Number(1e-8, 1e-3).typical({1e-6}))
      .input("positions", Indices({"tokens"}, "max_positions"))
      .input("cos_sin", Floats({"max_positions", "head_size"}).dtype("float32").low(-1).high(1))
      .input("slots", Indices({"tokens"}, "blocks * block_size").distinct().sentinel(-1))
      .in_place("cache", Quantized({"blocks", "block_size", "head_size"}))
      .in_place("scales", Floats({"blocks", "block_size"}).dtype("float32"));
}

struct Writer {
  const __nv_bfloat16 *key, *weight;
  const int *positions, *slots;
  const float* cos_sin;
  __nv_fp8_e4m3* cache;
  float* scales;
  int64_t tokens, head_size, block_size, key_stride, cos_sin_stride, block_stride, slot_stride, scales_stride;
  float eps;
};

__global__ void write_kernel(const Writer w) {
  const int64_t token = int64_t{blockIdx.x} * tokens_per_block + threadIdx.y;
  if (token >= w.tokens || w.slots[token] < 0) return;
  const __nv_bfloat16* const key = w.key + token * w.key_stride;
  const float* const angles = w.cos_sin + w.positions[token] * w.cos_sin_stride;
  const int pairs = w.head_size / 2;

  float squares = 0;
  for (int i = threadIdx.x; i < w.head_size; i += 32)
    squares += __bfloat162float(key[i]) * __bfloat162float(key[i]);
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
  const float inverse_root = rsqrtf(squares / w.head_size + w.eps);
  const auto normal = [&](int i) {
    return __bfloat162float(key[i]) * inverse_root * __bfloat162float(w.weight[i]);
  };
  const auto rotated = [&](int i) {
    const float partner = i < pairs ? -normal(i + pairs) : normal(i - pairs);
    return normal(i) * angles[i % pairs] + partner * angles[pairs + i % pairs];
  };

  float peak = least_peak;
  for (int i = threadIdx.x; i < w.head_size; i += 32) peak = fmaxf(peak, fabsf(rotated(i)));
  for (int lanes = 16; lanes > 0; lanes /= 2) peak = fmaxf(peak, __shfl_xor_sync(~0U, peak, lanes));
  const float scale = peak / largest_float8;

  const int64_t block = w.slots[token] / w.block_size, offset = w.slots[token] % w.block_size;
  const int64_t start = block * w.block_stride + offset * w.slot_stride;
  if (threadIdx.x == 0) w.scales[block * w.scales_stride + offset] = scale;
  for (int i = threadIdx.x; i < w.head_size; i += 32) w.cache[start + i] = __nv_fp8_e4m3(rotated(i) / scale);
}

void launch(const warpsift::plugin::Call& call) {
  const auto key = call["key"], cos_sin = call["cos_sin"], cache = call["cache"], scales = call["scales"];
  if (key.size(0) == 0) return;
  const Writer writer{key.data<__nv_bfloat16>(),
                      call["weight"].data<__nv_bfloat16>(),
                      call["positions"].data<int>(),
                      call["slots"].data<int>(),
                      cos_sin.data<float>(),
                      cache.data<__nv_fp8_e4m3>(),
                      scales.data<float>(),
                      key.size(0),
                      key.size(1),
                      cache.size(1),
                      key.stride(0),
                      cos_sin.stride(0),
                      cache.stride(0),
                      cache.stride(1),
                      scales.stride(0),
                      call["eps"].scalar<float>()};
  const int64_t blocks = (writer.tokens + tokens_per_block - 1) / tokens_per_block;
  write_kernel<<<blocks, dim3(32, tokens_per_block), 0, call.stream()>>>(writer);
  warpsift::plugin::require(cudaGetLastError());
}

constexpr char contract[] = R"({
  "dtypes": ["bfloat16"], "index_dtypes": ["int32"],
  "layouts": ["row_stride", "inner_strides", "offset", "unaligned", "far"],
  "working_dtype": "float32", "capturable": true, "repeatable": true
})";

}  // namespace

WARPSIFT_PLUGIN({"fused_write", fused_write(), contract, launch})
