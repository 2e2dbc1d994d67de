#include <warpsift/plugin.hpp>

#include "kernels/dispatcher/common/binding.hpp"
#include "kernels/dispatcher/permute/permute.hpp"

namespace warpsift::kernels {
namespace {

using namespace dispatcher;

constexpr const char* contract = R"({
  "arguments": ["first_expert", "alignment", "real_tokens", "sp_rank", "hidden", "weights", "valid_tokens",
                "routed_ids", "counts", "offsets", "sources", "positions", "permuted_hidden", "permuted_weights"],
  "omissible": ["first_expert", "alignment", "real_tokens", "sp_rank"],
  "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
  "layouts": ["row_stride", "offset"], "limits": {"tokens": {"min": 0}},
  "workspace": "garbage", "capturable": true, "repeatable": true,
  "bucket_order": "token", "sentinel_ids": "allowed", "repeated_experts": "allowed"})";

Shard shard_of(const plugin::Call& call) {
  Shard shard;
  shard.local_experts = call["local_experts"].scalar<int>();
  shard.real = real_count_of(call);
  // At EP = 1 this rank has every expert, and callers give no range.
  if (shard.local_experts == call["experts"].scalar<int>()) return shard;
  shard.first_expert = call["first_expert"].scalar<int>();
  return shard;
}

void run(const plugin::Call& call) {
  const plugin::Tensor ids = call["expert_ids"];
  const plugin::Tensor hidden = call["hidden"];
  PermuteArguments arguments;
  arguments.tokens = size_of(ids, 0);
  arguments.top_k = size_of(ids, 1);
  arguments.hidden_size = size_of(hidden, 1);
  arguments.element_bytes = hidden.element_bytes();
  arguments.alignment = number_or(call.find("alignment"), 1);
  arguments.shard = shard_of(call);
  arguments.expert_ids = indices_of(ids);
  arguments.hidden = matrix_of<const void>(hidden);
  arguments.weights = matrix_of<const float>(call["weights"]);
  arguments.valid_tokens = call["valid_tokens"].data<int32_t>();
  arguments.routed_ids = call["routed_ids"].data();
  arguments.counts = call["counts"].data<int32_t>();
  arguments.offsets = call["offsets"].data<int32_t>();
  arguments.sources = call["sources"].data<int32_t>();
  arguments.positions = call["positions"].data<int32_t>();
  arguments.permuted_hidden = matrix_of<void>(call["permuted_hidden"]);
  arguments.permuted_weights = call["permuted_weights"].data<float>();
  plugin::require(permute(arguments, call["workspace"].data(), call.stream()));
}

size_t workspace_bytes(const plugin::Call& call) {
  const plugin::Tensor ids = call["expert_ids"];
  return permute_workspace_bytes(size_of(ids, 0), size_of(ids, 1), call["local_experts"].scalar<int>());
}

}  // namespace

plugin::Entry dispatcher_permute() {
  return {"dispatcher.permute", "dispatcher.permute", contract, run, workspace_bytes};
}

}  // namespace warpsift::kernels
