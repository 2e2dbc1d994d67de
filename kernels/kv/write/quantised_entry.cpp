#include <warpsift/plugin.hpp>

#include "kernels/kv/write/parts_call.hpp"

namespace warpsift::kernels {
namespace {

void write_float8(const plugin::Call& call) {
  const plugin::Tensor key = call["key"];
  const plugin::Tensor cache = call["key_cache"];
  kv::parts_call(call, key, cache, kv::part_of(key, cache, call["key_scale"]),
                 kv::part_of(call["value"], call["value_cache"], call["value_scale"]));
}

}  // namespace

plugin::Entry kv_write_quantised() {
  constexpr const char* contract = R"({
    "arguments": ["key_cache", "value_cache", "key_scale", "value_scale", "slots", "real_tokens"],
    "omissible": ["real_tokens"],
    "dtypes": ["float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"],
    "index_dtypes": ["int32", "int64"],
    "layouts": ["nhd", "hnd", "interleaved", "block_stride", "inner_strides", "token_stride", "head_stride",
                "offset", "unaligned", "far"],
    "limits": {"tokens": {"min": 0}},
    "padding": "sentinel",
    "short_addresses": "allowed",
    "values": "any_bits",
    "cache_dtype": "float8",
    "scales": "per_head",
    "quotient": "exact",
    "capturable": true,
    "repeatable": true,
    "batch_invariant": true
  })";
  return {"kv.write_float8", "kv.write", contract, write_float8};
}

}  // namespace warpsift::kernels
