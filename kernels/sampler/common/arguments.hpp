// What the sampler's entry points share: their contract, and the conversion of a call to the launchers'
// structs.
#pragma once

#include <string>
#include <warpsift/call.hpp>

#include "kernels/sampler/common/sampler.hpp"

namespace warpsift::kernels::sampler {

/// A contract with the keys that hold for both filter and sample, and `own_keys`.
inline std::string contract_with(const std::string& own_keys) {
  return "{" + own_keys + R"(,
    "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
    "layouts": ["row_stride", "offset", "strided_output", "far"],
    "workspace": "garbage", "capturable": true, "repeatable": true, "batch_invariant": true,
    "top_k_ties": "keep_all", "greedy": "first_argmax", "top_p_edge": "reach", "top_p_ties": "keep_all",
    "filter_order": "top_k_first", "top_p_one": "keeps_all", "padding": "untouched",
    "top_k_off": "zero", "top_k_range": "any", "zero_top_p": "keeps_max", "zero_temperature": "greedy",
    "empty_batch": "allowed", "summation": "tree", "exp_error": "fast",
    "top_k_ranks": "input", "top_p_ranks": "input", "subnormals": "exact",
    "limits": {"vocab": {"max": )" +
         std::to_string(max_vocab) + "}}}";
}

/// This and `index_array_of` give a null pointer if the call lacks the tensor.
inline Matrix matrix_of(plugin::Tensor tensor) {
  return tensor ? Matrix{tensor.data(), tensor.stride(0)} : Matrix{};
}

inline IndexArray index_array_of(plugin::Tensor tensor) {
  return {tensor.data(), tensor && tensor.is_int64()};
}

inline Element element_of(plugin::Tensor tensor) {
  if (tensor.is_float16()) return Element::float16;
  return tensor.is_bfloat16() ? Element::bfloat16 : Element::float32;
}

inline Batch batch_of(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  const plugin::Tensor indices = call.find("indices");
  Batch batch;
  batch.logits = matrix_of(logits);
  batch.element = element_of(logits);
  batch.rows = static_cast<int>((indices ? indices : logits).size(0));
  batch.vocab = static_cast<int>(logits.size(1));
  batch.indices = index_array_of(indices);
  batch.temperature = call.find("temperature").data<float>();
  batch.top_k = index_array_of(call.find("top_k"));
  batch.top_p = call.find("top_p").data<float>();
  batch.min_p = call.find("min_p").data<float>();
  batch.real_rows = call.find("real_rows").data<int32_t>();
  return batch;
}

inline size_t workspace_bytes_of(const plugin::Call& call) {
  const Batch batch = batch_of(call);
  return workspace_bytes(batch.rows, batch.vocab);
}

}  // namespace warpsift::kernels::sampler
