// The paged KV writer: a bit copy in the widest vectors that the addresses and strides allow.
//
// A block is (lanes, tokens) threads. Each thread loads its token's slot, a vector of the key and one
// of the value, and only then stores them. grid.x covers the tokens and grid.y long rows. Every byte is read
// once and written once; there is no shared memory and no barrier.
#include <algorithm>

#include "kernels/kv/write/write.hpp"

namespace warpsift::kernels::kv {
namespace {

constexpr int block_threads = 128;

/// The sizes and strides in `params` count whole vectors.
template <class Vector>
__global__ void __launch_bounds__(block_threads) write_kernel(const WriteParams params) {
  const int64_t token = int64_t{blockIdx.x} * blockDim.y + threadIdx.y;
  if (token >= params.tokens || (params.real_tokens != nullptr && token >= *params.real_tokens)) return;
  const int64_t slot = params.slots_are_int64 ? static_cast<const int64_t*>(params.slots)[token]
                                              : static_cast<const int32_t*>(params.slots)[token];

  const auto head_size = static_cast<uint32_t>(params.head_size);
  const uint32_t index = blockIdx.y * blockDim.x + threadIdx.x;
  const uint32_t head = index / head_size;
  const uint32_t column = index - head * head_size;
  if (head >= params.heads) return;
  const auto load = [&](const auto& rows) {
    return __ldg(static_cast<const Vector*>(rows.data) + token * rows.token_stride + head * rows.head_stride +
                 column);
  };
  const Vector key = load(params.key);
  const Vector value = load(params.value);

  // The slot is first used here, so that the row's loads do not wait for it.
  if (slot < 0) return;
  const PagedCache& cache = params.cache;
  const int64_t block = slot / cache.block_size;
  const int64_t place = block * cache.block_stride + (slot - block * cache.block_size) * cache.slot_stride +
                        head * cache.head_stride + column;
  *(static_cast<Vector*>(cache.keys) + place) = key;
  *(static_cast<Vector*>(cache.values) + place) = value;
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

/// Treats heads that adjoin in all four tensors as one long head, which may then take wider vectors.
void join_heads(WriteParams& params) {
  const bool adjoin = params.key.head_stride == params.head_size &&
                      params.value.head_stride == params.head_size &&
                      params.cache.head_stride == params.head_size;
  if (!adjoin && params.heads > 1) return;
  params.head_size *= params.heads;
  params.heads = 1;
  params.key.head_stride = params.value.head_stride = params.cache.head_stride = 0;
}

/// Calls `visit` on the head size and on every stride.
template <class Visit>
void for_each_extent(WriteParams& params, Visit visit) {
  for (int64_t* extent : {&params.head_size, &params.key.token_stride, &params.key.head_stride,
                          &params.value.token_stride, &params.value.head_stride, &params.cache.block_stride,
                          &params.cache.slot_stride, &params.cache.head_stride}) {
    visit(*extent);
  }
}

/// The largest power of two, up to 16, that divides every address that a row begins or ends at.
int vector_bytes(WriteParams params) {
  uintptr_t bits = 16;
  const void* const bases[] = {params.key.data, params.value.data, params.cache.keys, params.cache.values};
  for (const void* base : bases) bits |= reinterpret_cast<uintptr_t>(base);
  for_each_extent(params,
                  [&](int64_t extent) { bits |= static_cast<uintptr_t>(extent * params.element_bytes); });
  return static_cast<int>(bits & (~bits + 1));
}

template <class Vector>
cudaError_t launch(WriteParams params, cudaStream_t stream) {
  const int elements_per_vector = static_cast<int>(sizeof(Vector)) / params.element_bytes;
  for_each_extent(params, [&](int64_t& extent) { extent /= elements_per_vector; });

  const int64_t row_threads = params.heads * params.head_size;
  const int64_t row_blocks = ceil_div(row_threads, block_threads);
  // Lanes take whole 32-byte sectors where they can, so that no sector is split between two stores.
  const int64_t lanes = row_threads == 1 ? 1 : ceil_div(ceil_div(row_threads, row_blocks), 2) * 2;
  const int64_t tokens_per_block = std::min(block_threads / lanes, params.tokens);
  const int64_t token_blocks = ceil_div(params.tokens, tokens_per_block);
  if (token_blocks > INT32_MAX || row_blocks > UINT16_MAX) return cudaErrorInvalidValue;

  const dim3 grid(static_cast<unsigned>(token_blocks), static_cast<unsigned>(row_blocks));
  const dim3 block(static_cast<unsigned>(lanes), static_cast<unsigned>(tokens_per_block));
  write_kernel<Vector><<<grid, block, 0, stream>>>(params);
  return cudaGetLastError();
}

}  // namespace

cudaError_t write_paged(const WriteParams& given, cudaStream_t stream) {
  if (given.tokens < 0 || given.heads < 1 || given.head_size < 1 || given.cache.block_size < 1 ||
      (given.element_bytes != 2 && given.element_bytes != 4)) {
    return cudaErrorInvalidValue;
  }
  if (given.tokens == 0) return cudaSuccess;

  WriteParams params = given;
  join_heads(params);
  const int bytes = vector_bytes(params);
  if (bytes < params.element_bytes) return cudaErrorMisalignedAddress;
  if (bytes == 16) return launch<uint4>(params, stream);
  if (bytes == 8) return launch<uint2>(params, stream);
  return bytes == 4 ? launch<uint32_t>(params, stream) : launch<uint16_t>(params, stream);
}

}  // namespace warpsift::kernels::kv
