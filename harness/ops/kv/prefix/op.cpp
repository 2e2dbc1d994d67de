// kv.prefix: a history of requests on a prefix cache.
#include "harness/op.hpp"
#include "harness/ops/kv/common/coverage_goals.hpp"
#include "harness/ops/kv/prefix/engine.hpp"
#include "reference/kv/prefix/plan.hpp"

namespace warpsift::kv {
namespace {

std::vector<ArgumentSpec> prefix_arguments() {
  constexpr const char* list = "host int64 list";
  constexpr const char* source = "dtype [tokens, heads, head_size]";
  constexpr const char* cache = "dtype [blocks, block_size, heads, head_size]";
  return {
      {"block_size", Role::input, false, "integer", "`reset`: the number of slots in a block.", true},
      {"blocks", Role::input, false, "integer",
       "`reset`: the number of blocks in the pool, any dummy block included.", true},
      {"max_requests", Role::input, false, "integer", "`reset`: the most requests that the case has.", true},
      {"max_length", Role::input, false, "integer", "`reset`: the most tokens that a request has.", true},
      {"max_tokens", Role::input, false, "integer", "`reset`: the most real tokens that a step can need.",
       true},
      {"dummy_block", Role::output, false, list,
       "`reset`: the id of the block that absorbs unwanted writes, or an empty list."},
      {"request", Role::input, false, "integer",
       "`add` and `finish`: the request's id. Ids count from 0 and are not reused.", true},
      {"tokens", Role::input, false, list,
       "`add`: the prompt, and then the tokens that the request will generate. Token ids are below 262,144."},
      {"prompt_length", Role::input, false, "integer", "`add`: the number of tokens in the prompt.", true},
      {"lora", Role::input, true, "integer",
       "`add`: the weights of the request's LoRA adapter, or 0 for the base model.", true},
      {"lora_name", Role::input, true, "integer",
       "`add`: the name under which that adapter was loaded, or 0. Two adapters may have one name, as after "
       "a reload.",
       true},
      {"salt", Role::input, true, "integer",
       "`add`: the cache salt, which keeps tenants apart, or 0 for none.", true},
      {"images", Role::input, true, "host int64 [images, 3]",
       "`add`: the id, start and length of each image. The images are in order, inside the prompt, and do "
       "not overlap."},
      {"requests", Role::input, false, list, "`step`: the requests that should advance."},
      {"budgets", Role::input, false, list, "`step`: about how many tokens each should advance by."},
      {"scheduled", Role::output, false, list,
       "`step`: the request of each real row of the batch, in any order."},
      {"starts", Role::output, false, list,
       "`step`: the first position that each row computes. The planner claims that earlier ones are in the "
       "cache."},
      {"counts", Role::output, false, list, "`step`: how many positions each row computes."},
      {"token_slots", Role::output, false, list,
       "`step`: the slot of each computed token, row after row, and then of any padding tokens. A token that "
       "is not stored has -1 or a slot of the dummy block."},
      {"block_table", Role::output, false, list,
       "`step`: the flattened table that attention would get, with a row for each of `scheduled` and then "
       "any padding rows."},
      {"table_width", Role::output, false, list,
       "`step`: one number, the length of a row of that table. It may be left empty if the table is."},
      {"preempted", Role::output, false, list,
       "`step`: the requests that lost their blocks since the last plan. They stay live, and may start again "
       "now, later or never."},
      {"free", Role::output, false, list,
       "`free_blocks`: one number, the blocks that new requests could get, evictable ones included."},
      {"key", Role::input, false, source, "`write`: a row for each token, padding included."},
      {"value", Role::input, false, source, "`write`: a row for each token, padding included."},
      {"slots", Role::input, false, "int64 [tokens]", "`write`: the step's `token_slots`."},
      {"key_cache", Role::in_out, false, cache,
       "`write`: the cache of keys, unless the contract lists `kv_cache`."},
      {"value_cache", Role::in_out, false, cache,
       "`write`: the cache of values, unless the contract lists `kv_cache`."},
      {"kv_cache", Role::in_out, true, "dtype [blocks, 2, block_size, heads, head_size]",
       "`write`: both caches in one tensor."},
  };
}

/// Whether the contract lists an argument of `write`, although that verb would never be called.
bool has_unused_writer(const Contract& contract) {
  return contract.rule<WriterRule>("writer") != WriterRule::own &&
         std::ranges::any_of(std::array{"key", "value", "slots", "key_cache", "value_cache", "kv_cache"},
                             [&](const char* argument) { return contract.takes(argument); });
}

struct PrefixOp {
  using Recipe = PrefixRecipe;

  static OpSpec spec() {
    return {
        .name = "kv.prefix",
        .summary = "Plans the blocks and slots of a history of requests on a prefix cache",
        .arguments = prefix_arguments(),
        .dtypes = {DType::float32, DType::float16, DType::bfloat16},
        .sizes = {"block_size", "blocks", "requests", "prompt_length", "heads", "head_size"},
        .rules = {rule_of("writer", WriterRule::harness,
                          "Who stores the tokens of a step.\n"
                          "`own`: the target, in its verb `write`.\n"
                          "`harness`: warpsift, and nothing runs on the device.")
                      .strongest_first(),
                  rule_of("table_padding", TablePadding::unspecified,
                          "What the unused columns and padding rows of the block table hold. With `in_range` "
                          "they hold ids of the pool, because a captured kernel may load them.",
                          true)
                      .strongest_first(),
                  rule_of("finish", FinishRule::any_time,
                          "When a request may be finished. With `after_prompt`, never in the middle of its "
                          "prompt, and extra steps complete the open prompts at the end of a case.")
                      .strongest_first()},
        .unchecked = {{"arguments",
                       "some belong to the verb write, which is called only if the rule writer is own",
                       has_unused_writer},
                      {"index_dtypes", "all its indices are int64"},
                      {"in_place", "a planner's inputs are read-only"},
                      {"workspace", "no verb of a planner gets one"},
                      {"capturable", "a planner runs on the host"},
                      {"repeatable", "any choice of blocks passes, and no history is played twice"},
                      {"batch_invariant", "the requests of a batch share one pool"}},
    };
  }

  static constexpr auto draw = draw_prefix;
  static constexpr auto coverage_goals = prefix_coverage_goals;
  static constexpr auto run = play_history;
  static constexpr auto outside = outside_prefix;
  static constexpr auto shrink = shrink_prefix;
  static constexpr auto traits = prefix_traits;
};

}  // namespace
}  // namespace warpsift::kv

namespace warpsift::ops {
Op kv_prefix() { return make_op<kv::PrefixOp>(); }
}  // namespace warpsift::ops
