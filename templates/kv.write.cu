// A warpsift target for kv.write. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. See docs/ops/kv.md for the arguments.
#include <warpsift/plugin.hpp>

/// A block copies one token's 16-bit key and value. Padding has slot -1.
__global__ void write_kernel(const uint16_t* key, const uint16_t* value, uint16_t* key_cache,
                             uint16_t* value_cache, const int* slots, size_t width) {
  const size_t token = blockIdx.x;
  if (slots[token] < 0) return;
  for (size_t i = threadIdx.x; i < width; i += blockDim.x) {
    key_cache[slots[token] * width + i] = key[token * width + i];
    value_cache[slots[token] * width + i] = value[token * width + i];
  }
}

void write_cache(const warpsift::plugin::Call& call) {
  const auto key = call["key"];
  write_kernel<<<key.size(0), 64, 0, call.stream()>>>(
      key.data<uint16_t>(), call["value"].data<uint16_t>(), call["key_cache"].data<uint16_t>(),
      call["value_cache"].data<uint16_t>(), call["slots"].data<int>(), key.size(1) * key.size(2));
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"write", "kv.write",
                 R"({"dtypes": ["float16", "bfloat16"], "padding": "sentinel", "capturable": true})",
                 write_cache})
