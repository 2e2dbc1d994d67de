#include <warpsift/plugin.hpp>

#include "kernels/kv/write/write_call.hpp"

namespace warpsift::kernels {

plugin::Entry kv_write() {
  constexpr const char* contract = R"({
    "arguments": ["key_cache", "value_cache", "slots", "real_tokens"],
    "omissible": ["real_tokens"],
    "dtypes": ["float32", "float16", "bfloat16"],
    "index_dtypes": ["int32", "int64"],
    "layouts": ["nhd", "hnd", "interleaved", "block_stride", "inner_strides", "token_stride", "head_stride",
                "offset", "unaligned", "far"],
    "limits": {"tokens": {"min": 0}},
    "padding": "sentinel",
    "short_addresses": "allowed",
    "values": "any_bits",
    "capturable": true,
    "repeatable": true,
    "batch_invariant": true
  })";
  return {"kv.write", "kv.write", contract, kv::write_call};
}

}  // namespace warpsift::kernels
