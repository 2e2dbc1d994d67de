// The harness's own kernels. The worker embeds them, and loads them when a case first needs them.
#include <cstdint>

#include "generators/matrix_fill.hpp"
#include "model/dtype.hpp"

using namespace warpsift;

namespace {

/// As the host's conversion, which keeps the sign and the leading bits of a NaN.
__device__ uint16_t float16_bits_on_device(float value) {
  const uint32_t bits = __float_as_uint(value);
  if (value != value) return (bits >> 16 & 0x8000) | 0x7E00 | (bits >> 13 & 0x3FF);
  uint16_t half = 0;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
  return half;
}

__device__ uint64_t thread_index() { return uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

}  // namespace

/// Sets the flag if a word differs from its copy. Here and below, a thread has one word.
extern "C" __global__ void find_change(const uint32_t* words, const uint32_t* copy, uint64_t count,
                                       volatile uint32_t* flag) {
  if (const uint64_t i = thread_index(); i < count && words[i] != copy[i]) *flag = 1;
}

/// Sets the flag if a word is poison, or with `in_halves` if either of its halves is.
extern "C" __global__ void find_poison(const uint32_t* words, uint64_t count, uint32_t poison, bool in_halves,
                                       volatile uint32_t* flag) {
  const uint64_t i = thread_index();
  if (i >= count) return;
  const uint32_t changed = words[i] ^ poison;
  if (in_halves ? changed >> 16 == 0 || changed << 16 == 0 : changed == 0) *flag = 1;
}

/// Fills a matrix from its MatrixFill. A thread has one token, of the row `blockIdx.y`, and looks for the
/// last layer that covers it. The first layer of a row covers every token.
extern "C" __global__ void fill_rows(void* matrix, DType dtype, uint64_t stride, uint32_t width,
                                     const FillLayer* layers, uint32_t layers_per_row) {
  const auto token = static_cast<uint32_t>(thread_index());
  if (token >= width) return;
  const FillLayer* layer = layers + (blockIdx.y + 1) * layers_per_row;
  uint32_t i = 0;
  do {
    --layer;
    i = (token - layer->at) / layer->every;
  } while (token < layer->at || i >= layer->count || layer->at + i * layer->every != token ||
           !covers(*layer, i));

  float value = 0;
  with_formula(*layer, [&](auto formula) { value = formula(i, noise32(layer->key, i)); });
  if (layer->exponent) value = formulas::rough_power_of_two(value);

  const uint64_t place = blockIdx.y * stride + token;
  if (dtype == DType::float32) {
    static_cast<float*>(matrix)[place] = value;
  } else {
    static_cast<uint16_t*>(matrix)[place] =
        dtype == DType::float16 ? float16_bits_on_device(value) : bfloat16_bits(value);
  }
}
