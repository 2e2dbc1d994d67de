// What the entry points of the float8 and MLA writer share.
#pragma once

#include <warpsift/call.hpp>

#include "kernels/kv/write/write_parts.hpp"

namespace warpsift::kernels::kv {

inline Element element_of(const plugin::Tensor& tensor) {
  if (tensor.is_float8_e4m3fn()) return Element::float8_e4m3fn;
  if (tensor.is_float8_e5m2()) return Element::float8_e5m2;
  if (tensor.is_float16()) return Element::float16;
  return tensor.is_bfloat16() ? Element::bfloat16 : Element::float32;
}

/// The source and the cache may both lack the dimension of heads.
inline Part part_of(const plugin::Tensor& source, const plugin::Tensor& cache, const plugin::Tensor& scales) {
  const bool has_heads = source.rank() == 3;
  return {.source = source.data(),
          .token_stride = source.stride(0),
          .source_head_stride = has_heads ? source.stride(1) : 0,
          .cache = cache.data(),
          .block_stride = cache.stride(0),
          .slot_stride = cache.stride(1),
          .cache_head_stride = has_heads ? cache.stride(2) : 0,
          .width = source.size(source.rank() - 1),
          .scales = scales.data<float>(),
          .scale_stride = scales.size(0) > 1 ? 1 : 0};
}

/// Answers a call whose first part goes from `source` to `cache`.
inline void parts_call(const plugin::Call& call, const plugin::Tensor& source, const plugin::Tensor& cache,
                       const Part& first, const Part& second) {
  const plugin::Tensor slots = call["slots"];
  const PartsParams params{.first = first,
                           .second = second,
                           .source = element_of(source),
                           .cache = element_of(cache),
                           .slots = slots.data(),
                           .slots_are_int64 = slots.is_int64(),
                           .real_tokens = call.find("real_tokens").data<int32_t>(),
                           .tokens = slots.size(0),
                           .heads = source.rank() == 3 ? source.size(1) : 1,
                           .block_size = cache.size(1)};
  plugin::require(write_parts(params, call.stream()));
}

}  // namespace warpsift::kernels::kv
