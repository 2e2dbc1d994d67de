#include <warpsift/plugin.hpp>

#include "kernels/dispatcher/align/align.hpp"
#include "kernels/dispatcher/common/binding.hpp"

namespace warpsift::kernels {
namespace {

using namespace dispatcher;

constexpr const char* contract = R"({
  "arguments": ["expert_map", "real_tokens", "sp_rank"], "omissible": ["expert_map", "real_tokens", "sp_rank"],
  "index_dtypes": ["int32", "int64"], "layouts": ["row_stride", "offset"], "limits": {"tokens": {"min": 0}},
  "workspace": "garbage", "capturable": true,
  "sentinel_ids": "allowed", "repeated_experts": "allowed", "unused_rows": "filled", "unused_blocks": "filled"})";

void run(const plugin::Call& call) {
  const plugin::Tensor ids = call["expert_ids"];
  AlignArguments arguments;
  arguments.tokens = size_of(ids, 0);
  arguments.top_k = size_of(ids, 1);
  arguments.experts = call["experts"].scalar<int>();
  arguments.local_experts = call["local_experts"].scalar<int>();
  arguments.block_size = call["block_size"].scalar<int>();
  arguments.capacity = size_of(call["sorted_pairs"], 0);
  arguments.real = real_count_of(call);
  arguments.expert_ids = indices_of(ids);
  arguments.expert_map = call.find("expert_map").data<int32_t>();
  arguments.sorted_pairs = call["sorted_pairs"].data<int32_t>();
  arguments.block_experts = call["block_experts"].data<int32_t>();
  arguments.used_rows = call["used_rows"].data<int32_t>();
  plugin::require(align(arguments, call["workspace"].data(), call.stream()));
}

size_t workspace_bytes(const plugin::Call& call) {
  return align_workspace_bytes(call["local_experts"].scalar<int>());
}

}  // namespace

plugin::Entry dispatcher_align() {
  return {"dispatcher.align", "dispatcher.align", contract, run, workspace_bytes};
}

}  // namespace warpsift::kernels
