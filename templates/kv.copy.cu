// A warpsift target for kv.copy. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. `warpsift list --op kv.copy` lists the arguments.
#include <warpsift/plugin.hpp>
#include <warpsift/views.cuh>

using warpsift::plugin::Call;
using warpsift::plugin::Ints;
using warpsift::plugin::Tensor;

/// A cache [blocks, block_size, heads, head_size] of any dtype. Its strides are in bytes.
struct Cache {
  char* data;
  int64_t block_stride, slot_stride, head_stride, block_size, heads, head_bytes;
  __device__ char* head(int64_t slot, int64_t index) const {
    return data + slot / block_size * block_stride + slot % block_size * slot_stride + index * head_stride;
  }
};

/// A warp copies bytes, 16 at a time if both ends are aligned. Without a source, it writes zeros.
__device__ void copy_bytes(char* to, const char* from, int64_t bytes) {
  const bool aligned = (reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from)) % 16 == 0;
  const int64_t vectors = aligned ? bytes / 16 : 0;
  for (int64_t i = threadIdx.x; i < vectors; i += 32)
    reinterpret_cast<uint4*>(to)[i] = from ? reinterpret_cast<const uint4*>(from)[i] : uint4{};
  for (int64_t i = vectors * 8 + threadIdx.x; i < bytes / 2; i += 32)
    reinterpret_cast<uint16_t*>(to)[i] = from ? reinterpret_cast<const uint16_t*>(from)[i] : 0;
}

/// A warp moves one slot. Each index covers `slots_each` slots: a whole block, or a single slot.
__global__ void move_kernel(Cache cache, Ints sources, Ints destinations, int64_t slots_each) {
  const int64_t to = destinations(blockIdx.x) * slots_each + blockIdx.y;
  for (int64_t head = 0; head < cache.heads; ++head) {
    const char* const from =
        sources.data ? cache.head(sources(blockIdx.x) * slots_each + blockIdx.y, head) : nullptr;
    copy_bytes(cache.head(to, head), from, cache.head_bytes);
  }
}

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

/// A warp gathers one token.
__global__ void gather_kernel(Cache cache, Ints starts, int64_t requests, Ints seq_lens, Ints block_table,
                              char* gathered, int64_t token_stride, int64_t head_stride) {
  const int64_t token = blockIdx.x;
  const int64_t request = request_of(starts, requests, token);
  if (request == requests) return;
  const int64_t position =
      seq_lens.data ? seq_lens(request) - (starts(request + 1) - token) : token - starts(request);
  const int64_t slot =
      block_table(request, position / cache.block_size) * cache.block_size + position % cache.block_size;
  for (int64_t head = 0; head < cache.heads; ++head)
    copy_bytes(gathered + token * token_stride + head * head_stride, cache.head(slot, head),
               cache.head_bytes);
}

void copy_rows(const Call& call) {
  const Tensor tensor = call["cache"], gathered = call.find("gathered");
  const int64_t bytes = tensor.element_bytes();
  const Cache cache{tensor.data<char>(),      tensor.stride(0) * bytes, tensor.stride(1) * bytes,
                    tensor.stride(2) * bytes, tensor.size(1),           tensor.size(2),
                    tensor.size(3) * bytes};
  const auto move = [&](Tensor sources, Tensor destinations, int64_t slots_each) {
    if (!destinations || destinations.size(0) == 0) return;
    move_kernel<<<dim3(destinations.size(0), slots_each), 32, 0, call.stream()>>>(cache, sources,
                                                                                  destinations, slots_each);
  };
  move(call.find("source_blocks"), call.find("destination_blocks"), cache.block_size);
  move(call.find("source_slots"), call.find("destination_slots"), 1);
  move(Tensor(), call.find("zeroed_blocks"), cache.block_size);
  if (gathered && gathered.size(0) > 0) {
    gather_kernel<<<gathered.size(0), 32, 0, call.stream()>>>(
        cache, call["starts"], call["starts"].size(0) - 1, call.find("seq_lens"), call["block_table"],
        gathered.data<char>(), gathered.stride(0) * bytes, gathered.stride(1) * bytes);
  }
  warpsift::plugin::require(cudaGetLastError());
}

constexpr char contract[] = R"({
  "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
  "arguments": ["destination_blocks", "destination_slots", "zeroed_blocks", "gathered", "seq_lens"],
  "omissible": ["destination_blocks", "destination_slots", "zeroed_blocks", "gathered", "seq_lens"],
  "layouts": ["row_stride", "inner_strides", "hnd", "offset", "unaligned", "strided_output", "far"],
  "capturable": true, "repeatable": true, "batch_invariant": true
})";

WARPSIFT_PLUGIN({"copy_rows", "kv.copy", contract, copy_rows})
