#include <warpsift/plugin.hpp>

#include "kernels/dispatcher/common/binding.hpp"
#include "kernels/dispatcher/route/route.hpp"

namespace warpsift::kernels {
namespace {

using namespace dispatcher;

constexpr const char* contract = R"({
  "arguments": ["sigmoid", "bias", "groups", "kept_groups", "renormalize", "scale", "real_tokens"],
  "omissible": ["bias", "groups", "kept_groups", "real_tokens"],
  "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
  "layouts": ["row_stride", "offset"], "limits": {"tokens": {"min": 0}},
  "capturable": true, "repeatable": true, "batch_invariant": true,
  "ties": "lowest_id", "slot_order": "descending", "score_error": "relative",
  "non_finite": "any", "nan_weights": "finite", "padding_rows": "zero"})";

void run(const plugin::Call& call) {
  const plugin::Tensor logits = call["logits"];
  RouteArguments arguments;
  arguments.tokens = size_of(logits, 0);
  arguments.experts = size_of(logits, 1);
  arguments.top_k = call["top_k"].scalar<int>();
  arguments.groups = number_or(call.find("groups"), 1);
  arguments.kept_groups = number_or(call.find("kept_groups"), 1);
  arguments.sigmoid = call["sigmoid"].scalar<bool>();
  arguments.renormalize = call["renormalize"].scalar<bool>();
  arguments.scale = call["scale"].scalar<float>();
  arguments.real = real_count_of(call);
  arguments.type = row_type_of(logits);
  arguments.logits = matrix_of<const void>(logits);
  arguments.bias = call.find("bias").data<float>();
  arguments.expert_ids = call["expert_ids"].data();
  arguments.wide_ids = call["expert_ids"].is_int64();
  arguments.weights = call["weights"].data<float>();
  plugin::require(route(arguments, call.stream()));
}

}  // namespace

plugin::Entry dispatcher_route() { return {"dispatcher.route", "dispatcher.route", contract, run}; }

}  // namespace warpsift::kernels
