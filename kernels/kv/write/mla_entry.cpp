#include <cstddef>
#include <warpsift/plugin.hpp>

#include "kernels/kv/write/parts_call.hpp"

namespace warpsift::kernels {
namespace {

void write_mla(const plugin::Call& call) {
  const plugin::Tensor latent = call["latent"];
  const plugin::Tensor joint = call.find("mla_cache");
  const plugin::Tensor cache = joint ? joint : call["latent_cache"];
  kv::Part rope = kv::part_of(call["rope"], joint ? joint : call["rope_cache"], call["scale"]);
  if (joint) rope.cache = joint.data<std::byte>() + latent.size(1) * joint.element_bytes();
  kv::parts_call(call, latent, cache, kv::part_of(latent, cache, call["scale"]), rope);
}

}  // namespace

plugin::Entry kv_write_mla() {
  constexpr const char* contract = R"({
    "arguments": ["latent", "rope", "latent_cache", "rope_cache", "scale", "slots", "real_tokens"],
    "omissible": ["real_tokens"],
    "dtypes": ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"],
    "index_dtypes": ["int32", "int64"],
    "layouts": ["nhd", "interleaved", "block_stride", "inner_strides", "token_stride", "offset", "unaligned",
                "far"],
    "limits": {"tokens": {"min": 0}},
    "padding": "sentinel",
    "short_addresses": "allowed",
    "values": "any_bits",
    "cache_dtype": "any",
    "quotient": "exact",
    "capturable": true,
    "repeatable": true,
    "batch_invariant": true
  })";
  return {"kv.write_mla", "kv.write", contract, write_mla};
}

}  // namespace warpsift::kernels
