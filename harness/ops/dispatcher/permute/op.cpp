// dispatcher.permute: mask a padded batch, and bucket its rows by local expert.
#include "harness/op.hpp"
#include "generators/dispatcher/common/expand.hpp"
#include "generators/dispatcher/common/patterns.hpp"
#include "harness/ops/dispatcher/common/definition.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"

namespace warpsift::dispatcher {
namespace {

void add_permute_inputs(const Batch& batch, const Contract& contract, Call& call) {
  const Expansion expansion(batch);
  const Layout ids = batch.layout.ids.matrix(batch.index_dtype, batch.tokens, batch.top_k);
  expansion.fill_expert_ids(call.main_input("expert_ids", ids, contract));
  call.integer("experts", batch.experts());
  call.integer("local_experts", batch.local_experts);
  add_own_experts(batch, contract, call);
  if (contract.passes("alignment", batch.alignment > 1)) call.integer("alignment", batch.alignment);
  add_real_count(batch, contract, call);
  if (contract.takes("hidden")) {
    expansion.fill_hidden(
        call.input("hidden", batch.layout.input.matrix(batch.dtype, batch.tokens, batch.hidden)));
  }
  if (contract.takes("weights")) {
    expansion.fill_weights(
        call.input("weights", batch.layout.weights.matrix(DType::float32, batch.tokens, batch.top_k)));
  }
}

void add_outputs(const Batch& batch, const Contract& contract, Call& call) {
  const auto add = [&](std::string_view name, Layout layout, Rows rows = {}) {
    if (contract.takes(name)) call.output(name, std::move(layout), rows);
  };
  // Only the judge knows which rows of these are promised, and it checks each of them.
  constexpr Rows judged{0, 0};
  add("valid_tokens", Layout::dense(DType::int32, {1}));
  add("routed_ids", Layout::dense(batch.index_dtype, {batch.tokens, batch.top_k}));
  add("counts", Layout::dense(DType::int32, {batch.local_experts}));
  add("offsets", Layout::dense(DType::int32, {batch.local_experts + 1}));
  add("sources", Layout::dense(DType::int32, {batch.capacity()}), judged);
  add("row_experts", Layout::dense(DType::int32, {batch.capacity()}), judged);
  add("positions", Layout::dense(DType::int32, {batch.tokens, MapFormat(contract).position_columns(batch)}),
      judged);
  add("permuted_hidden", batch.layout.output.matrix(batch.dtype, batch.capacity(), batch.hidden), judged);
  add("permuted_weights", Layout::dense(DType::float32, {batch.capacity()}), judged);
}

/// Has the `repeat` check compare the order within buckets, which the reference leaves open: the permuted
/// rows that hold a pair, and the positions of routed pairs.
void settle_order(const Batch& batch, const Contract& contract, Call& call) {
  const MapFormat format(contract);
  const int64_t columns = format.position_columns(batch);
  const std::vector<int64_t> experts = local_choices(batch);
  std::vector<int64_t> counts(batch.local_experts);
  std::vector<bool> routed(batch.tokens * columns);
  for (int64_t pair = 0; pair < batch.real_row_count() * batch.top_k; ++pair) {
    const int64_t local = experts[pair];
    if (local < 0) continue;
    ++counts[local];
    routed[format.positions_by == PositionsBy::slot ? pair : pair / batch.top_k * columns + local] = true;
  }
  std::vector<bool> holds_pair;
  for (const int64_t count : counts) {
    holds_pair.resize(holds_pair.size() + count, true);
    holds_pair.resize((std::ssize(holds_pair) + batch.alignment - 1) / batch.alignment * batch.alignment);
  }
  holds_pair.resize(batch.capacity());

  for (const char* const name : {"sources", "permuted_hidden", "permuted_weights"}) {
    if (call.has(name))
      call.settle(name, [holds_pair](const Shape& index) -> bool { return holds_pair[index[0]]; });
  }
  if (call.has("positions")) {
    call.settle("positions", [routed, columns](const Shape& index) -> bool {
      return routed[index[0] * columns + index[1]];
    });
  }
}

struct Permute : SharedDefinition<Verb::permute> {
  static OpSpec spec() {
    constexpr Role in = Role::input;
    constexpr Role out = Role::output;
    OpSpec spec = shared_spec(Filler::minus_one);
    spec.name = "dispatcher.permute";
    spec.summary = "Masks a padded batch and buckets its rows by local expert";
    spec.arguments = {
        {"expert_ids", in, false, "index [tokens, top_k]", "The global ids of each token's experts."},
        {"experts", in, false, "integer",
         "The number of experts on all ranks, which is `ep_size * local_experts`."},
        {"local_experts", in, false, "integer", "The number of experts on this rank."},
        {"first_expert", in, true, "integer", "The first of this rank's experts, whose ids are consecutive."},
        {"expert_map", in, true, "int32 [experts]",
         "Each expert's local number on this rank, or -1. It takes the place of `first_expert`, and without "
         "either there is one rank."},
        {"alignment", in, true, "integer",
         "Each bucket's rows are rounded up to a multiple of this. Without the argument it is 1."},
        {"real_tokens", in, true, "int32 [1]",
         "The step's tokens without padding, before the sequence-parallel split. It may be 0.", true},
        {"sp_rank", in, true, "integer",
         "The sequence-parallel rank. Without it, `real_tokens` is at most `tokens`."},
        {"hidden", in, true, "dtype [tokens, hidden]", "The rows to move."},
        {"weights", in, true, "float32 [tokens, top_k]", "The router's weight of each pair."},
        {"valid_tokens", out, true, "int32 [1]", "The number of real rows."},
        {"routed_ids", out, true, "index [tokens, top_k]",
         "A copy of `expert_ids` with -1 in every padding row."},
        {"counts", out, true, "int32 [local_experts]",
         "The number of pairs in each bucket, without its gap."},
        {"offsets", out, true, "int32 [local_experts + 1]",
         "Each bucket's first row, and then the number of used rows."},
        {"sources", out, true, "int32 [capacity]", "The token of each used row, with the filler in gaps."},
        {"row_experts", out, true, "int32 [capacity]",
         "The local expert of each used row. A gap may hold -1 instead."},
        {"positions", out, true, "int32 [tokens, top_k]",
         "The permuted row of each routed pair, and the filler for every other pair, padding included."},
        {"permuted_hidden", out, true, "dtype [capacity, hidden]",
         "Each used row's copy of its token's row, bit for bit. It needs `hidden`."},
        {"permuted_weights", out, true, "float32 [capacity]",
         "Each used row's copy of its pair's weight, bit for bit. It needs `weights`."}};
    spec.rules.push_back(
        rule_of("bucket_order", BucketOrder::any, "Whether the rows of a bucket are in token order.", true)
            .strongest_first());
    spec.rules.push_back(rule_of("sentinel_ids", SentinelIds::never,
                                 "Whether a real row may hold the id -1, which routes nowhere. Without "
                                 "`real_tokens`, this is how padding is marked.",
                                 true)
                             .strongest_first());
    spec.defaults.arguments = {"hidden", "offsets", "sources", "permuted_hidden"};
    spec.unchecked = {{"batch_invariant", "a pair's place in its bucket depends on the other tokens"}};
    return spec;
  }

  static void expand(const Recipe& recipe, const Contract& contract, Call& call) {
    add_permute_inputs(recipe, contract, call);
    add_outputs(recipe, contract, call);
    if (contract.repeatable && contract.rule<BucketOrder>("bucket_order") == BucketOrder::any)
      settle_order(recipe, contract, call);
  }

  static constexpr auto judge = judge_permute;
};

}  // namespace
}  // namespace warpsift::dispatcher

namespace warpsift::ops {
Op dispatcher_permute() { return make_op<dispatcher::Permute>(); }
}  // namespace warpsift::ops
