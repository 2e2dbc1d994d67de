// dispatcher.align: list a batch's pairs by expert, in the blocks of a grouped GEMM.
#include "harness/op.hpp"
#include "generators/dispatcher/common/expand.hpp"
#include "harness/ops/dispatcher/common/definition.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"

namespace warpsift::dispatcher {
namespace {

void add_align_inputs(const Batch& batch, const Contract& contract, Call& call) {
  const Layout layout = batch.layout.ids.matrix(batch.index_dtype, batch.tokens, batch.top_k);
  const Tensor ids = call.main_input("expert_ids", layout, contract);
  Expansion(batch).fill_expert_ids(ids);
  if (contract.rule<SentinelValue>("sentinel_value") == SentinelValue::experts) {
    for (int64_t token = 0; token < batch.tokens; ++token) {
      for (int64_t slot = 0; slot < batch.top_k; ++slot) {
        if (ids.integer({token, slot}) == -1) ids.set_integer({token, slot}, batch.experts());
      }
    }
  }
  call.integer("experts", batch.experts());
  call.integer("local_experts", batch.local_experts);
  call.integer("block_size", batch.alignment);
  add_own_experts(batch, contract, call);
  add_real_count(batch, contract, call);
}

struct Align : SharedDefinition<Verb::align> {
  static OpSpec spec() {
    constexpr Role in = Role::input;
    constexpr Role out = Role::output;
    constexpr bool probed = true;
    OpSpec spec;
    spec.name = "dispatcher.align";
    spec.summary = "Lists a batch's pairs by expert, in the blocks of a grouped GEMM";
    spec.arguments = {
        {"expert_ids", in, false, "index [tokens, top_k]", "The global ids of each token's experts."},
        {"experts", in, false, "integer", "The number of experts on all ranks."},
        {"local_experts", in, false, "integer", "The number of experts on this rank."},
        {"block_size", in, false, "integer",
         "Each bucket is rounded up to a multiple of this, which lies from 1 to 256."},
        {"first_expert", in, true, "integer", "The first of this rank's experts, whose ids are consecutive."},
        {"expert_map", in, true, "int32 [experts]",
         "Each expert's local number on this rank, or -1. It takes the place of `first_expert`, and without "
         "either there is one rank."},
        {"real_tokens", in, true, "int32 [1]",
         "The step's tokens without padding, before the sequence-parallel split.", true},
        {"sp_rank", in, true, "integer", "The sequence-parallel rank."},
        {"sorted_pairs", out, false, "int32 [capacity]",
         "The numbers of each bucket's pairs, with the filler in its gap."},
        {"block_experts", out, false, "int32 [blocks]", "The local expert of each used block."},
        {"used_rows", out, false, "int32 [1]", "The length of all buckets, gaps included."}};
    spec.dtypes = {DType::float32};
    spec.layouts = {"row_stride", "offset"};
    spec.sizes = {"tokens", "top_k", "local_experts", "ep_size", "block_size"};
    spec.height = "tokens";
    spec.rules = {
        rule_of("foreign_experts", ForeignExperts::dropped,
                "What happens to the experts of other ranks.\n"
                "`dropped`: only local experts have buckets, in the order of their local numbers.\n"
                "`labelled`: every expert has a bucket, in the order of global ids, and the blocks of other "
                "ranks' experts get -1."),
        rule_of("filler", ListFiller::pairs, "What a gap holds. `pairs` stands for `tokens * top_k`.",
                probed),
        rule_of("bucket_order", BucketOrder::any, "Whether the pairs of a bucket are in token order.", probed)
            .strongest_first(),
        rule_of("unused_rows", Unused::unspecified,
                "Whether `sorted_pairs` holds the filler past the used rows.", probed)
            .strongest_first(),
        rule_of("unused_blocks", Unused::unspecified,
                "Whether `block_experts` holds -1 past the used blocks.", probed)
            .strongest_first(),
        rule_of("sentinel_ids", SentinelIds::never, "Whether a real row may hold an id that routes nowhere.",
                probed)
            .strongest_first(),
        rule_of("sentinel_value", SentinelValue::minus_one, "The id that routes nowhere."),
        rule_of("sentinel_bucket", SentinelBucket::none,
                "Whether one more bucket comes before or after the others. It takes every pair of a real row "
                "that no other bucket does, and its blocks get -1.",
                probed),
        repeated_experts_rule(),
        rule_of("padding_ids", PaddingIds::any,
                "Whether padding may hold any id, or only -1 and those of experts.")
            .strongest_first()};
    spec.defaults.limits["tokens"].min = 1;
    spec.unchecked = {{"batch_invariant", "a pair's place in its bucket depends on the other tokens"}};
    return spec;
  }

  static void expand(const Recipe& batch, const Contract& contract, Call& call) {
    add_align_inputs(batch, contract, call);
    const int64_t capacity = list_capacity(batch, contract);
    const int64_t blocks = (capacity + batch.alignment - 1) / batch.alignment;
    // Only the judge knows which entries are promised, and it checks each of them.
    constexpr Rows judged{0, 0};
    call.output("sorted_pairs", Layout::dense(DType::int32, {capacity}), judged);
    call.output("block_experts", Layout::dense(DType::int32, {blocks}), judged);
    call.output("used_rows", Layout::dense(DType::int32, {1}));
    if (contract.repeatable) {
      call.settle("sorted_pairs",
                  [&call](const Shape& index) { return index[0] < call.after("used_rows").integer(); });
    }
  }

  static constexpr auto judge = judge_align;
};

}  // namespace
}  // namespace warpsift::dispatcher

namespace warpsift::ops {
Op dispatcher_align() { return make_op<dispatcher::Align>(); }
}  // namespace warpsift::ops
