// A plain, correct KV writer for slots, on which faults are planted. A block copies one token.
#include <array>
#include <warpsift/plugin.hpp>

namespace warpsift::kernels {
namespace {

struct Scatter {
  const uint16_t* key;
  const uint16_t* value;
  uint16_t* key_cache;
  uint16_t* value_cache;
  const int64_t* slots;
  int64_t heads;
  int64_t head_size;
  int64_t block_size;
  int64_t block_stride;
  int64_t slot_stride;
  int64_t head_stride;
};

__global__ void scatter_kernel(const Scatter scatter) {
  const int64_t token = blockIdx.x;
  const int64_t slot = scatter.slots[token];
  if (slot < 0) return;
  const int64_t start =
      slot / scatter.block_size * scatter.block_stride + slot % scatter.block_size * scatter.slot_stride;
  const int64_t width = scatter.heads * scatter.head_size;
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
    const int64_t place = start + i / scatter.head_size * scatter.head_stride + i % scatter.head_size;
    scatter.key_cache[place] = scatter.key[token * width + i];
    scatter.value_cache[place] = scatter.value[token * width + i];
  }
}

/// The cache's sizes in the order of memory, as an engine allocates it.
std::array<int64_t, 4> allocated_shape(const plugin::Tensor& cache, bool head_major) {
  return {cache.size(0), cache.size(head_major ? 2 : 1), cache.size(head_major ? 1 : 2), cache.size(3)};
}

void scatter_call(const plugin::Call& call) {
  const plugin::Tensor key = call["key"];
  const plugin::Tensor cache = call["key_cache"];
  const plugin::Tensor slots = call["slots"];
  const bool head_major = call["head_major"].scalar<bool>();

  Scatter scatter{key.data<uint16_t>(), call["value"].data<uint16_t>(), cache.data<uint16_t>(),
                  call["value_cache"].data<uint16_t>(), slots.data<int64_t>()};
  scatter.heads = key.size(1);
  scatter.head_size = key.size(2);
  scatter.block_size = allocated_shape(cache, head_major)[head_major ? 2 : 1];
  scatter.block_stride = cache.stride(0);
  scatter.slot_stride = cache.stride(1);
  scatter.head_stride = cache.stride(2);
  const int64_t tokens = slots.size(0);
  scatter_kernel<<<tokens, 128, 0, call.stream()>>>(scatter);
  plugin::require(cudaGetLastError());
}

}  // namespace

plugin::Entry kv_scatter() {
  constexpr const char* contract = R"({
    "arguments": ["key_cache", "value_cache", "slots", "head_major"],
    "dtypes": ["float16", "bfloat16"],
    "index_dtypes": ["int64"],
    "layouts": ["nhd", "hnd", "interleaved", "block_stride", "far"],
    "padding": "sentinel",
    "short_addresses": "allowed",
    "capturable": true
  })";
  return {"kv.write", "kv.write", contract, scatter_call};
}

}  // namespace warpsift::kernels
