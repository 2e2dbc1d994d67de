// A plain, correct KV writer for page tables, on which faults are planted. A block copies one token.
#include <warpsift/plugin.hpp>

namespace warpsift::kernels {
namespace {

struct Indices {
  const void* data;
  bool wide;

  __device__ int64_t operator[](int64_t i) const {
    return wide ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

struct Append {
  const uint16_t* key;
  const uint16_t* value;
  uint16_t* key_cache;
  uint16_t* value_cache;
  Indices batch_indices;
  Indices positions;
  Indices page_ids;
  Indices page_indptr;
  const int32_t* real_tokens;
  int64_t width;
  int64_t page_size;
  int64_t page_stride;
};

__global__ void append_kernel(const Append append) {
  const int64_t token = blockIdx.x;
  if (token >= *append.real_tokens) return;
  const int64_t position = append.positions[token];
  const int64_t first_page = append.page_indptr[append.batch_indices[token]];
  const int64_t page = append.page_ids[first_page + position / append.page_size];
  const int64_t place = page * append.page_stride + position % append.page_size * append.width;
  for (int64_t i = threadIdx.x; i < append.width; i += blockDim.x) {
    append.key_cache[place + i] = append.key[token * append.width + i];
    append.value_cache[place + i] = append.value[token * append.width + i];
  }
}

void append_call(const plugin::Call& call) {
  const plugin::Tensor key = call["key"];
  const plugin::Tensor cache = call["key_cache"];
  const auto indices = [&](const char* name) { return Indices{call[name].data(), call[name].is_int64()}; };

  Append append{key.data<uint16_t>(), call["value"].data<uint16_t>(), cache.data<uint16_t>(),
                call["value_cache"].data<uint16_t>()};
  append.batch_indices = indices("batch_indices");
  append.positions = indices("positions");
  append.page_ids = indices("page_ids");
  append.page_indptr = indices("page_indptr");
  append.real_tokens = call["real_tokens"].data<int32_t>();
  append.width = key.size(1) * key.size(2);
  append.page_size = cache.size(1);
  append.page_stride = cache.stride(0);
  append_kernel<<<key.size(0), 128, 0, call.stream()>>>(append);
  plugin::require(cudaGetLastError());
}

}  // namespace

plugin::Entry kv_append() {
  constexpr const char* contract = R"({
    "arguments": ["key_cache", "value_cache", "batch_indices", "positions", "page_ids", "page_indptr",
                  "real_tokens"],
    "dtypes": ["float16", "bfloat16"],
    "index_dtypes": ["int32", "int64"],
    "layouts": ["nhd", "interleaved", "block_stride", "offset"],
    "capturable": true
  })";
  return {"kv.write", "kv.write", contract, append_call};
}

}  // namespace warpsift::kernels
