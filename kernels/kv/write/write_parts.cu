// The writer of float8 and MLA caches.
//
// A block is (lanes, tokens) threads; grid.x covers the tokens and grid.y the two parts, so no access spans
// both. The lanes stride over a token's packs: 16 bytes of the source if every row is so aligned, else one
// element. Every byte is read once and written once; there is no shared memory and no barrier.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <type_traits>

#include "kernels/kv/write/write_parts.hpp"

namespace warpsift::kernels::kv {
namespace {

constexpr int block_threads = 256;
constexpr int vector_bytes = 16;

template <class T, int count>
struct alignas(sizeof(T) * count) Pack {
  T elements[count];
};

/// Copies if `Source` is `Stored`, and else quantises.
template <class Source, class Stored, int count>
__global__ void __launch_bounds__(block_threads) parts_kernel(const PartsParams params) {
  const int64_t token = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  if (token >= params.tokens || (params.real_tokens != nullptr && token >= *params.real_tokens)) return;
  const int64_t slot = params.slots_are_int64 ? static_cast<const int64_t*>(params.slots)[token]
                                              : static_cast<const int32_t*>(params.slots)[token];
  if (slot < 0) return;

  const Part part = blockIdx.y == 0 ? params.first : params.second;
  const Source* const source = static_cast<const Source*>(part.source) + token * part.token_stride;
  Stored* const cache = static_cast<Stored*>(part.cache) + slot / params.block_size * part.block_stride +
                        slot % params.block_size * part.slot_stride;
  const auto row_packs = static_cast<uint32_t>(part.width / count);
  const uint32_t packs = static_cast<uint32_t>(params.heads) * row_packs;
  for (uint32_t index = threadIdx.x; index < packs; index += blockDim.x) {
    const uint32_t head = index / row_packs;
    const uint32_t column = index - head * row_packs;
    const auto loaded =
        reinterpret_cast<const Pack<Source, count>*>(source + head * part.source_head_stride)[column];
    Pack<Stored, count> stored;
    if constexpr (std::is_same_v<Source, Stored>) {
      stored = loaded;
    } else {
      const float scale = part.scales[head * part.scale_stride];
      const __nv_fp8_interpretation_t format = params.cache == Element::float8_e4m3fn ? __NV_E4M3 : __NV_E5M2;
#pragma unroll
      for (int i = 0; i < count; ++i) {
        const float quotient = __fdiv_rn(static_cast<float>(loaded.elements[i]), scale);
        stored.elements[i] = __nv_cvt_float_to_fp8(quotient, __NV_SATFINITE, format);
      }
    }
    reinterpret_cast<Pack<Stored, count>*>(cache + head * part.cache_head_stride)[column] = stored;
  }
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Whether every row of a part, in its source and in its cache, is made of aligned packs.
template <class Source, class Stored>
bool packs_fit(const Part& part, int count) {
  const int64_t extents = part.width | part.token_stride | part.source_head_stride | part.block_stride |
                          part.slot_stride | part.cache_head_stride;
  return extents % count == 0 && reinterpret_cast<uintptr_t>(part.source) % (count * sizeof(Source)) == 0 &&
         reinterpret_cast<uintptr_t>(part.cache) % (count * sizeof(Stored)) == 0;
}

template <class Source, class Stored>
cudaError_t launch(const PartsParams& params, cudaStream_t stream) {
  constexpr int wide = vector_bytes / sizeof(Source);
  const bool packed =
      packs_fit<Source, Stored>(params.first, wide) && packs_fit<Source, Stored>(params.second, wide);
  const int64_t packs =
      params.heads * std::max(params.first.width, params.second.width) / (packed ? wide : 1);
  const int64_t lanes = std::min<int64_t>(packs, block_threads);
  const int64_t tokens_per_block = std::min(block_threads / lanes, params.tokens);
  const int64_t token_blocks = ceil_div(params.tokens, tokens_per_block);
  if (token_blocks > INT32_MAX || packs > INT32_MAX) return cudaErrorInvalidValue;

  const dim3 grid(static_cast<unsigned>(token_blocks), 2);
  const dim3 block(static_cast<unsigned>(lanes), static_cast<unsigned>(tokens_per_block));
  if (packed) {
    parts_kernel<Source, Stored, wide><<<grid, block, 0, stream>>>(params);
  } else {
    parts_kernel<Source, Stored, 1><<<grid, block, 0, stream>>>(params);
  }
  return cudaGetLastError();
}

constexpr bool is_float8(Element element) {
  return element == Element::float8_e4m3fn || element == Element::float8_e5m2;
}

}  // namespace

cudaError_t write_parts(const PartsParams& params, cudaStream_t stream) {
  const bool copies = params.source == params.cache;
  const bool quantises = !is_float8(params.source) && is_float8(params.cache) &&
                         params.first.scales != nullptr && params.second.scales != nullptr;
  if (!(copies || quantises) || params.tokens < 0 || params.heads < 1 || params.block_size < 1 ||
      params.first.width < 1 || params.second.width < 1) {
    return cudaErrorInvalidValue;
  }
  if (params.tokens == 0) return cudaSuccess;

  if (is_float8(params.source)) return launch<uint8_t, uint8_t>(params, stream);
  if (params.source == Element::float32)
    return copies ? launch<uint32_t, uint32_t>(params, stream) : launch<float, uint8_t>(params, stream);
  if (copies) return launch<uint16_t, uint16_t>(params, stream);
  return params.source == Element::float16 ? launch<__half, uint8_t>(params, stream)
                                           : launch<__nv_bfloat16, uint8_t>(params, stream);
}

}  // namespace warpsift::kernels::kv
