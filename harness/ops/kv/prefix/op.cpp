// kv.prefix: a history of requests on a prefix cache.
#include "harness/op.hpp"
#include "harness/ops/kv/common/notables.hpp"
#include "harness/ops/kv/prefix/engine.hpp"
#include "reference/kv/prefix/plan.hpp"

namespace warpsift::kv {
namespace {

std::vector<ArgumentSpec> prefix_arguments() {
  constexpr const char* list = "host int64 list";
  constexpr const char* source = "dtype [tokens, heads, head_size]";
  constexpr const char* cache = "dtype [blocks, block_size, heads, head_size]";
  return {
      {"block_size", Role::input, false, "integer", "reset: the slots in a block", true},
      {"blocks", Role::input, false, "integer", "reset: the blocks in the pool, any dummy block included",
       true},
      {"max_requests", Role::input, false, "integer", "reset: the requests in the case", true},
      {"max_length", Role::input, false, "integer", "reset: the most tokens in a request", true},
      {"max_tokens", Role::input, false, "integer", "reset: the most real tokens in a batch", true},
      {"dummy_block", Role::output, false, list, "reset: the block that absorbs unwanted writes, if any"},
      {"request", Role::input, false, "integer", "add, finish: the request's id", true},
      {"tokens", Role::input, false, list, "add: the prompt, then what it will generate"},
      {"prompt_length", Role::input, false, "integer", "add: the tokens in the prompt", true},
      {"lora", Role::input, true, "integer", "add: the request's LoRA adapter, or 0", true},
      {"lora_name", Role::input, true, "integer", "add: that adapter's name, which another may share", true},
      {"salt", Role::input, true, "integer", "add: the request's cache salt, or 0", true},
      {"images", Role::input, true, "host int64 [images, 3]", "add: the id, start and length of each image"},
      {"requests", Role::input, false, list, "step: the requests that should advance"},
      {"budgets", Role::input, false, list, "step: by about how many tokens"},
      {"scheduled", Role::output, false, list, "step: the request of each row"},
      {"starts", Role::output, false, list, "step: the first position that each row computes"},
      {"counts", Role::output, false, list, "step: how many it computes"},
      {"token_slots", Role::output, false, list, "step: the slot of each token, padding last"},
      {"block_table", Role::output, false, list, "step: the padded block table, flattened"},
      {"table_width", Role::output, false, list, "step: the length of a row of the table"},
      {"preempted", Role::output, false, list, "step: the requests that lost their blocks"},
      {"free", Role::output, false, list, "free_blocks: the blocks that new requests could get"},
      {"key", Role::input, false, source, "write: one row a token, padding included"},
      {"value", Role::input, false, source, "write: one row a token, padding included"},
      {"slots", Role::input, false, "int64 [tokens]", "write: the step's token_slots"},
      {"key_cache", Role::in_out, false, cache, "write: passed unless kv_cache is listed"},
      {"value_cache", Role::in_out, false, cache, "write: passed unless kv_cache is listed"},
      {"kv_cache", Role::in_out, true, "dtype [blocks, 2, block_size, heads, head_size]",
       "write: both caches in one"},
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
        .summary = "Plan a history of requests on a prefix cache",
        .arguments = prefix_arguments(),
        .dtypes = {DType::float32, DType::float16, DType::bfloat16},
        .sizes = {"block_size", "blocks", "requests", "prompt_length", "heads", "head_size"},
        .rules =
            {rule_of("writer", WriterRule::harness, "Who stores the tokens of a step").strongest_first(),
             rule_of("table_padding", TablePadding::unspecified,
                     "What unused columns and padding rows of the block table hold", true)
                 .strongest_first(),
             rule_of("finish", FinishRule::any_time, "When a request may be finished").strongest_first()},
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
  static constexpr auto notables = prefix_notables;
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
