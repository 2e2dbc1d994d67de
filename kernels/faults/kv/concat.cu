// A plain, correct writer of an MLA cache, on which faults are planted. A block fills one tile of a row.
#include <warpsift/plugin.hpp>

namespace warpsift::kernels {
namespace {

constexpr int tile = 128;

__global__ void concat_kernel(const uint16_t* latent, const uint16_t* rope, uint16_t* cache,
                              const int64_t* slots, int64_t latent_size, int64_t rope_size) {
  const int64_t token = blockIdx.x;
  const int64_t tile_start = int64_t{blockIdx.y} * tile;
  const int64_t column = tile_start + threadIdx.x;
  if (slots[token] < 0 || column >= latent_size + rope_size) return;
  const bool in_latent = column < latent_size;
  cache[slots[token] * (latent_size + rope_size) + column] =
      in_latent ? latent[token * latent_size + column] : rope[token * rope_size + column - latent_size];
}

void concat_call(const plugin::Call& call) {
  const plugin::Tensor latent = call["latent"];
  const plugin::Tensor rope = call["rope"];
  const plugin::Tensor cache = call["mla_cache"];
  const dim3 grid(latent.size(0), (cache.size(2) + tile - 1) / tile);
  concat_kernel<<<grid, tile, 0, call.stream()>>>(latent.data<uint16_t>(), rope.data<uint16_t>(),
                                                  cache.data<uint16_t>(), call["slots"].data<int64_t>(),
                                                  latent.size(1), rope.size(1));
  plugin::require(cudaGetLastError());
}

}  // namespace

plugin::Entry kv_concat() {
  constexpr const char* contract = R"({
    "arguments": ["latent", "rope", "mla_cache", "slots"],
    "dtypes": ["float16", "bfloat16"],
    "index_dtypes": ["int64"],
    "padding": "sentinel",
    "capturable": true
  })";
  return {"kv.write", "kv.write", contract, concat_call};
}

}  // namespace warpsift::kernels
