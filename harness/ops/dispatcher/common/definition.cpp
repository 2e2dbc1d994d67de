#include "harness/ops/dispatcher/common/definition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "generators/dispatcher/common/patterns.hpp"
#include "model/errors.hpp"
#include "reference/dispatcher/permute/reference.hpp"

namespace warpsift::dispatcher {

RuleSpec repeated_experts_rule() {
  return rule_of("repeated_experts", RepeatedExperts::never,
                 "Whether a token may name the same expert twice.", true)
      .strongest_first();
}

OpSpec shared_spec(Filler default_filler) {
  OpSpec spec;
  spec.dtypes = {DType::float32, DType::float16, DType::bfloat16};
  spec.layouts = {"row_stride", "offset"};
  spec.sizes = {"tokens", "hidden", "top_k", "local_experts", "ep_size", "alignment"};
  spec.height = "tokens";
  spec.rules = {
      rule_of("filler", default_filler,
              "What `sources` holds for a gap, and `positions` for a pair that is not routed.\n"
              "`past_end`: at least the number of tokens or pairs in `sources`, and of used rows in "
              "`positions`.\n"
              "`none`: there is no such mark.")
          .weakest("none"),
      rule_of("source_unit", SourceUnit::token, "Whether `sources` holds the numbers of tokens or of pairs."),
      rule_of("positions_by", PositionsBy::slot,
              "What the columns of `positions` stand for. With `expert`, its shape is `[tokens, "
              "local_experts]`."),
      rule_of("padding_ids", PaddingIds::any,
              "Whether padding may hold any id, or only -1 and those of experts.")
          .strongest_first(),
      rule_of("padding_values", PaddingValues::any, "Whether padding may hold NaN and infinities.")
          .strongest_first(),
      repeated_experts_rule()};
  spec.defaults.limits["tokens"].min = 1;
  return spec;
}

void require_judgeable(Verb verb, const Contract& contract) {
  const auto has = [&](std::string_view argument) { return contract.takes(argument); };
  const auto require = [&](bool holds, std::string_view problem) {
    if (holds) return;
    throw InputError(fmt::format("the contract of dispatcher.{}: arguments: {}", name_of(verb), problem));
  };
  require(has("real_tokens") || !has("sp_rank"), "sp_rank needs real_tokens");
  require(!has("first_expert") || !has("expert_map"), "may list first_expert or expert_map, not both");
  if (verb == Verb::align) return;

  const MapFormat format(contract);
  const bool by_slot = has("positions") && format.positions_by == PositionsBy::slot;
  require(!has("positions") || by_slot ||
              contract.rule<RepeatedExperts>("repeated_experts") == RepeatedExperts::never,
          "positions by expert has no room for a repeated expert, so it needs repeated_experts=never");
  if (verb == Verb::permute) {
    constexpr std::array outputs{"valid_tokens",    "routed_ids",       "counts",
                                 "offsets",         "sources",          "positions",
                                 "permuted_hidden", "permuted_weights", "row_experts"};
    require(std::ranges::any_of(outputs, has), "must list an output, such as sources or permuted_hidden");
    require(has("hidden") || !has("permuted_hidden"), "permuted_hidden needs hidden");
    require(has("weights") || !has("permuted_weights"), "permuted_weights needs weights");
    return;
  }

  require(has("expert_ids") || !(has("first_expert") || has("expert_map")),
          "first_expert and expert_map need expert_ids");
  require(has("local_experts") || !has("first_expert"), "first_expert needs local_experts");
  if (has_dense_input(contract)) {
    return require(!has("permuted_weights") && !has("used_rows") && !has("offsets"),
                   "permuted_weights, used_rows and offsets need positions or sources");
  }
  const bool by_pair = has("sources") && format.source_unit == SourceUnit::pair;
  require(!has("weights") || has("permuted_weights") || by_slot || by_pair,
          "weights needs positions by slot or sources by pair; permuted_weights goes with any map");
  require(!has("positions") || by_slot || format.filler != Filler::none,
          "positions by expert needs a filler");
  require(!has("positions") || format.filler != Filler::past_end || has("used_rows") || has("offsets"),
          "positions with the filler past_end needs used_rows or offsets");
}

void add_own_experts(const Batch& batch, const Contract& contract, Call& call) {
  if (contract.passes("first_expert", batch.ep_size > 1)) call.integer("first_expert", batch.first_expert());
  if (!contract.passes("expert_map", batch.ep_size > 1 || batch.expert_map != ExpertMap::linear)) return;
  const Tensor map = call.input("expert_map", Layout::dense(DType::int32, {batch.experts()}));
  const std::vector<int64_t> numbers = local_numbers(batch);
  for (int64_t expert = 0; expert < batch.experts(); ++expert) map.set_integer({expert}, numbers[expert]);
}

void add_real_count(const Batch& batch, const Contract& contract, Call& call) {
  if (contract.passes("real_tokens", batch.real_tokens.has_value())) {
    const int64_t count = batch.real_tokens.value_or(batch.tokens);
    if (contract.takes_scalar("real_tokens")) {
      call.integer("real_tokens", count);
    } else {
      call.input("real_tokens", Layout::dense(DType::int32, {1})).set_integer({0}, count);
    }
  }
  if (contract.passes("sp_rank", batch.sp_rank > 0)) call.integer("sp_rank", batch.sp_rank);
}

int64_t real_rows_in(const Call& call, int64_t tokens) {
  if (!call.has("real_tokens")) return tokens;
  const int64_t sp_rank = call.has("sp_rank") ? call.before("sp_rank").integer() : 0;
  return real_rows_of_rank(call.before("real_tokens").integer(), sp_rank, tokens);
}

std::string describe_height(int64_t real_rows, int64_t tokens) {
  const char* const rows = real_rows == 1 ? "row" : "rows";
  if (real_rows == tokens) return fmt::format("{} {}", tokens, rows);
  return fmt::format("{} real {} padded to {}", real_rows, rows, tokens);
}

std::string index_text(int64_t index) {
  constexpr int64_t poison64 = std::to_integer<int64_t>(poison) * 0x0101010101010101;
  return index == poison64 || index == poison64 >> 32 ? "unwritten" : std::to_string(index);
}

void note_batch(const Batch& batch, Features& features) {
  const int64_t real = batch.real_row_count();
  const int64_t fullness = real == batch.tokens ? 0 : real == 0 ? 1 : real == batch.tokens - 1 ? 2 : 3;
  const int64_t ep_place = batch.ep_size == 1 ? 0 : batch.ep_rank == 0 ? 1 : 2;
  features.note("dispatcher.padding", (fullness * 3 + ep_place) * 2 + (batch.sp_rank > 0 ? 1 : 0));
  if (real < batch.tokens) {
    features.note("dispatcher.garbage",
                  static_cast<int64_t>(batch.padding.ids) * 4 + static_cast<int64_t>(batch.padding.values));
  }
  if (batch.far > 0) features.note("dispatcher.far", batch.far >> 31);
  features.note_count("dispatcher.tokens", batch.tokens);
  features.note_count("dispatcher.pairs", batch.pairs());
  features.note_count("dispatcher.hidden", batch.hidden);
  features.note_count("dispatcher.local_experts", batch.local_experts);
  features.note_count("dispatcher.alignment", batch.alignment);
  features.note("dispatcher.top_k", batch.top_k <= 16 ? batch.top_k : 16 + batch.top_k / 16);
  features.note("dispatcher.sentinels", static_cast<int64_t>(batch.routing.sentinels) * 2 +
                                            (batch.index_dtype == DType::int64 ? 1 : 0));
  if (batch.has_repeats()) features.note("dispatcher.repeats", static_cast<int64_t>(batch.routing.repeats));
  features.note("dispatcher.expert_map", static_cast<int64_t>(batch.expert_map));

  // The widest vector that rows allow, up to 16 elements.
  const Placements& layout = batch.layout;
  const auto grain = static_cast<uint64_t>(16 | batch.hidden | layout.input.row_gap | layout.input.offset |
                                           layout.output.row_gap | layout.output.offset);
  features.note("dispatcher.vector", static_cast<int64_t>(batch.dtype) * 5 + std::countr_zero(grain));
  for (int64_t i = 0; i < std::ssize(each_placement); ++i) {
    const Placement& placement = layout.*each_placement[i];
    features.note("dispatcher.layout",
                  i * 4 + (placement.row_gap > 0 ? 2 : 0) + (placement.offset > 0 ? 1 : 0));
  }
}

}  // namespace warpsift::dispatcher
