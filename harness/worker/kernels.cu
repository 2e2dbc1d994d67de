// The harness's own kernels. They are embedded as PTX, which the driver compiles when a case first needs it.
#include <cstdint>

#include "generators/sampler/common/strokes.hpp"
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

/// Fills a matrix from its strokes. A thread has one token, of the row `blockIdx.y`, and looks for the last
/// stroke that covers it. The first stroke of a row covers every token.
extern "C" __global__ void fill_rows(void* matrix, DType dtype, uint64_t stride, uint32_t width,
                                     const sampler::Stroke* strokes, uint32_t per_row) {
  const auto token = static_cast<uint32_t>(thread_index());
  if (token >= width) return;
  const sampler::Stroke* stroke = strokes + (blockIdx.y + 1) * per_row;
  uint32_t i = 0;
  do {
    --stroke;
    i = (token - stroke->at) / stroke->every;
  } while (token < stroke->at || i >= stroke->count || stroke->at + i * stroke->every != token ||
           !covers(*stroke, i));

  float value = 0;
  with_formula(*stroke, [&](auto formula) { value = formula(i, noise32(stroke->key, i)); });
  if (stroke->exponent) value = sampler::formulas::rough_power_of_two(value);

  const uint64_t place = blockIdx.y * stride + token;
  if (dtype == DType::float32) {
    static_cast<float*>(matrix)[place] = value;
  } else {
    static_cast<uint16_t*>(matrix)[place] =
        dtype == DType::float16 ? float16_bits_on_device(value) : bfloat16_bits(value);
  }
}
