#pragma once

#include <warpsift/call.hpp>

#include "kernels/kv/write/write.hpp"

namespace warpsift::kernels::kv {

/// Answers a call that has the arguments of kv.write.
inline void write_call(const plugin::Call& call) {
  const auto rows_of = [](const plugin::Tensor& tensor) {
    return TokenRows{tensor.data(), tensor.stride(0), tensor.stride(1)};
  };
  const plugin::Tensor key = call["key"];
  const plugin::Tensor cache = call["key_cache"];
  const plugin::Tensor slots = call["slots"];

  WriteParams params{};
  params.key = rows_of(key);
  params.value = rows_of(call["value"]);
  params.cache = {cache.data(),   call["value_cache"].data(), cache.size(1), cache.stride(0), cache.stride(1),
                  cache.stride(2)};
  params.slots = slots.data();
  params.slots_are_int64 = slots.is_int64();
  params.real_tokens = call.find("real_tokens").data<int32_t>();
  params.tokens = slots.size(0);
  params.heads = key.size(1);
  params.head_size = key.size(2);
  params.element_bytes = key.element_bytes();
  plugin::require(write_paged(params, call.stream()));
}

}  // namespace warpsift::kernels::kv
