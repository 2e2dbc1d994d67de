// dispatcher.combine: add the experts' rows back into token order, each with its weight.
#include <algorithm>

#include "generators/dispatcher/common/expand.hpp"
#include "generators/far.hpp"
#include "harness/op.hpp"
#include "harness/ops/dispatcher/common/definition.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"
#include "harness/run/alone.hpp"

namespace warpsift::dispatcher {
namespace {

void add_combine_inputs(const Batch& batch, const Expansion& expansion, const Contract& contract,
                        Call& call) {
  const MapFormat format(contract);
  const Placements& layout = batch.layout;
  const Tensor rows = call.main_input("expert_output", expert_output_layout(batch, contract), contract);
  has_dense_input(contract) ? expansion.fill_dense_expert_output(rows) : expansion.fill_expert_output(rows);
  call.integer("tokens", batch.tokens);
  if (contract.takes("positions")) {
    const Layout positions =
        layout.ids.matrix(batch.index_dtype, batch.tokens, format.position_columns(batch));
    expansion.fill_positions(call.input("positions", positions), format);
  }
  if (contract.takes("weights")) {
    expansion.fill_weights(
        call.input("weights", layout.weights.matrix(DType::float32, batch.tokens, batch.top_k)));
  }
  if (contract.takes("sources")) {
    expansion.fill_sources(call.input("sources", Layout::dense(batch.index_dtype, {batch.capacity()})),
                           format, contract.takes("used_rows") || contract.takes("offsets"));
  }
  if (contract.takes("permuted_weights")) {
    expansion.fill_permuted_weights(
        call.input("permuted_weights", Layout::dense(DType::float32, {batch.capacity()})));
  }
  if (contract.takes("used_rows")) {
    call.input("used_rows", Layout::dense(DType::int32, {1})).set_integer({0}, expansion.used_rows());
  }
  if (contract.takes("offsets")) {
    expansion.fill_offsets(call.input("offsets", Layout::dense(DType::int32, {batch.local_experts + 1})));
  }
  if (contract.takes("expert_ids")) {
    expansion.fill_expert_ids(
        call.input("expert_ids", layout.ids.matrix(batch.index_dtype, batch.tokens, batch.top_k)));
  }
  if (contract.takes("experts")) call.integer("experts", batch.experts());
  if (contract.takes("local_experts")) call.integer("local_experts", batch.local_experts);
  add_own_experts(batch, contract, call);
  if (contract.passes("scale", batch.scale != 1)) call.number("scale", batch.scale);
  add_real_count(batch, contract, call);
}

/// For each real token, whether the contract gives its row of `combined` a value.
std::vector<bool> promised_rows(const Batch& batch, const Expansion& expansion, const Contract& contract) {
  std::vector<bool> promised(batch.real_row_count(), true);
  if (contract.rule<PaddingRows>("sentinel_rows") == PaddingRows::zero || !contract.takes("expert_ids"))
    return promised;
  for (int64_t token = 0; token < batch.real_row_count(); ++token)
    promised[token] = !expansion.is_padding(token);
  return promised;
}

void spread_rows(const Batch& batch, const Contract& contract, Call& call) {
  const Layout rows = expert_output_layout(batch, contract);
  if (!gathers_by_position(contract)) return call.spread("expert_output", with_rows_apart(rows, batch.far));
  call.spread("expert_output", with_rows_before(rows, batch.far));
  const int64_t first = rows_to_reach(batch.far, rows.strides[0]);
  const Tensor positions = call.before("positions");
  for (int64_t token = 0; token < positions.size(0); ++token) {
    for (int64_t i = 0; i < positions.size(1); ++i) {
      const int64_t row = positions.integer({token, i});
      if (row >= 0 && row <= batch.capacity()) positions.set_integer({token, i}, first + row);
    }
  }
}

struct Combine : SharedDefinition<Verb::combine> {
  static OpSpec spec() {
    constexpr Role in = Role::input;
    OpSpec spec = shared_spec(Filler::none);
    spec.name = "dispatcher.combine";
    spec.summary = "Adds the experts' rows back into token order, each with its weight";
    spec.layouts.emplace_back("far");
    spec.arguments = {
        {"expert_output", in, false, "dtype [capacity, hidden]",
         "The experts' rows, by bucket. Rows that belong to no routed pair hold garbage. Without `positions` "
         "and `sources`, its shape is `[tokens, top_k, hidden]`."},
        {"tokens", in, false, "integer", "The number of rows in the batch, padding included."},
        {"positions", in, true, "index [tokens, top_k]",
         "The permuted row of each pair. With `real_tokens`, padding rows hold garbage."},
        {"weights", in, true, "float32 [tokens, top_k]",
         "The weight of each pair. Padding rows hold garbage, whether a count or ids of -1 mark them."},
        {"sources", in, true, "index [capacity]",
         "The token of each permuted row. With `used_rows` or `offsets`, it holds garbage past the used "
         "rows."},
        {"permuted_weights", in, true, "float32 [capacity]",
         "The weight of each permuted row, with garbage in gaps and past the used rows."},
        {"used_rows", in, true, "int32 [1]", "The number of rows that the buckets take, gaps included."},
        {"offsets", in, true, "int32 [local_experts + 1]",
         "Each bucket's first row, and then the number of used rows."},
        {"expert_ids", in, true, "index [tokens, top_k]",
         "The global ids of each token's experts, which say what is routed. Padding rows hold garbage."},
        {"experts", in, true, "integer", "The number of experts on all ranks."},
        {"local_experts", in, true, "integer", "The number of experts on this rank."},
        {"first_expert", in, true, "integer",
         "The first of this rank's experts. It needs `expert_ids` and `local_experts`."},
        {"expert_map", in, true, "int32 [experts]",
         "Each expert's local number on this rank, or -1. It needs `expert_ids`. With ids, but neither this "
         "nor `first_expert`, there is one rank."},
        {"scale", in, true, "number", "Multiplies each sum, and lies from 1/64 to 64 / `top_k`."},
        {"real_tokens", in, true, "int32 [1]",
         "The step's tokens without padding, before the sequence-parallel split. Without it, every row is "
         "real.",
         true},
        {"sp_rank", in, true, "integer", "The sequence-parallel rank."},
        {"combined", Role::output, false, "dtype [tokens, hidden]", "Each token's weighted sum."}};
    spec.rules.push_back(
        rule_of("padding_rows", PaddingRows::unspecified, "What the padding rows of `combined` hold.", true)
            .weakest("unspecified"));
    spec.rules.push_back(
        rule_of(
            "sentinel_ids", SentinelIds::allowed,
            "Whether a real row may hold the id -1, provided that the filler or `expert_ids` can show it.",
            true)
            .strongest_first());
    spec.rules.push_back(rule_of("sentinel_rows", PaddingRows::unspecified,
                                 "What `combined` holds for a real token whose `expert_ids` are all -1.",
                                 true)
                             .weakest("unspecified"));
    spec.rules.push_back(rule_of("output_dtype", OutputDType::input, "The dtype of `combined`."));
    spec.rules.push_back(rule_of("accumulator", Accumulator::float32,
                                 "The dtype in which weights, products and partial sums are held.", true)
                             .strongest_first());
    spec.defaults.arguments = {"positions", "weights"};
    return spec;
  }

  static void expand(const Recipe& recipe, const Contract& contract, Call& call) {
    const Expansion expansion(recipe);
    add_combine_inputs(recipe, expansion, contract, call);
    if (recipe.far > 0) spread_rows(recipe, contract, call);
    const bool widened = contract.rule<OutputDType>("output_dtype") == OutputDType::float32;
    const DType dtype = widened ? DType::float32 : recipe.dtype;
    const std::vector<bool> promised = promised_rows(recipe, expansion, contract);
    const int64_t leading = std::find(promised.begin(), promised.end(), false) - promised.begin();
    call.output("combined", recipe.layout.output.matrix(dtype, recipe.tokens, recipe.hidden),
                {leading, leading});
    if (leading == recipe.real_row_count()) return;
    call.settle("combined", [promised](const Shape& index) -> bool {
      return index[0] < std::ssize(promised) && promised[index[0]];
    });
  }

  static constexpr auto judge = judge_combine;

  static Verdict follow_up(const Recipe& recipe, const Contract& contract, Launcher& launcher,
                           Features& features) {
    if (!recipe.alone || !contract.batch_invariant) return Verdict::pass();
    const int64_t height = least_size(contract.limit("tokens"));
    const std::vector<bool> promised = promised_rows(recipe, Expansion(recipe), contract);
    return check_rows_alone({.real_rows = recipe.real_row_count(),
                             .has_result = [&](int64_t token) -> bool { return promised[token]; },
                             .expand = [&](Call& call) { expand(recipe, contract, call); },
                             .expand_alone =
                                 [&](int64_t token, Call& call) {
                                   expand(Recipe(copies_of_token(recipe, token, height)), contract, call);
                                 },
                             .results = rows_of({"combined"})},
                            launcher, features);
  }
};

}  // namespace
}  // namespace warpsift::dispatcher

namespace warpsift::ops {
Op dispatcher_combine() { return make_op<dispatcher::Combine>(); }
}  // namespace warpsift::ops
