#include <warpsift/plugin.hpp>

#include "kernels/dispatcher/combine/combine.hpp"
#include "kernels/dispatcher/common/binding.hpp"

namespace warpsift::kernels {
namespace {

using namespace dispatcher;

constexpr const char* contract = R"({
  "arguments": ["positions", "weights", "real_tokens", "sp_rank"], "omissible": ["real_tokens", "sp_rank"],
  "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
  "layouts": ["row_stride", "offset", "far"], "limits": {"tokens": {"min": 0}},
  "capturable": true, "repeatable": true, "batch_invariant": true,
  "filler": "minus_one", "padding_rows": "zero", "repeated_experts": "allowed"})";

void run(const plugin::Call& call) {
  const plugin::Tensor rows = call["expert_output"];
  const plugin::Tensor positions = call["positions"];
  CombineArguments arguments;
  arguments.tokens = size_of(positions, 0);
  arguments.top_k = size_of(positions, 1);
  arguments.hidden_size = size_of(rows, 1);
  arguments.type = row_type_of(rows);
  arguments.real = real_count_of(call);
  arguments.expert_output = matrix_of<const void>(rows);
  arguments.positions = indices_of(positions);
  arguments.weights = matrix_of<const float>(call["weights"]);
  arguments.combined = matrix_of<void>(call["combined"]);
  plugin::require(combine(arguments, call.stream()));
}

}  // namespace

plugin::Entry dispatcher_combine() { return {"dispatcher.combine", "dispatcher.combine", contract, run}; }

}  // namespace warpsift::kernels
