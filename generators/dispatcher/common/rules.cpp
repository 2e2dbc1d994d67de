#include "generators/dispatcher/common/rules.hpp"

#include <algorithm>
#include <utility>

#include "generators/dispatcher/common/expand.hpp"
#include "generators/far.hpp"

namespace warpsift::dispatcher {
namespace {

/// The elements of the largest tensor that a call has under this contract.
int64_t largest_tensor(const Batch& batch, const Contract& contract) {
  const auto of = [&](std::string_view argument, int64_t elements) {
    return contract.takes(argument) ? elements : 0;
  };
  if (batch.verb == Verb::align)
    return std::max(list_capacity(batch, contract), of("expert_map", batch.experts()));
  const int64_t permuted = batch.capacity() * batch.hidden;
  return std::max({batch.pairs(), batch.verb == Verb::combine ? permuted : of("permuted_hidden", permuted),
                   of("hidden", batch.tokens * batch.hidden), of("sources", batch.capacity()),
                   of("permuted_weights", batch.capacity()), of("row_experts", batch.capacity()),
                   of("expert_map", batch.experts()),
                   of("positions", batch.tokens * MapFormat(contract).position_columns(batch)),
                   of("counts", batch.local_experts), of("offsets", batch.local_experts + 1)});
}

}  // namespace

MapFormat::MapFormat(const Contract& contract)
    : filler(contract.rule<Filler>("filler")),
      source_unit(contract.rule<SourceUnit>("source_unit")),
      positions_by(contract.rule<PositionsBy>("positions_by")) {}

AllowedFeatures::AllowedFeatures(Verb verb, const Contract& contract) {
  rows = verb == Verb::combine || contract.takes("hidden");
  expert_parallel = contract.takes("first_expert") || contract.takes("expert_map");
  alignment = verb == Verb::align || contract.takes("alignment");
  sentinels = contract.rule<SentinelIds>("sentinel_ids") == SentinelIds::allowed;
  repeats = contract.rule<RepeatedExperts>("repeated_experts") == RepeatedExperts::allowed;
  if (verb == Verb::combine) {
    // A combine recognises a pair that is not routed by the filler value in its maps, or by the pair's id.
    // With `sources`, only the filler can show it.
    const bool dense = has_dense_input(contract);
    const bool by_id = contract.takes("expert_ids");
    const bool by_filler = contract.rule<Filler>("filler") != Filler::none && !dense;
    const bool holes = by_filler || (by_id && !contract.takes("sources"));
    expert_parallel = holes && (expert_parallel || !by_id);
    alignment = holes && !dense;
    sentinels = holes && sentinels;
  }
  padding = contract.takes("real_tokens");
  sequence_parallel = padding && contract.takes("sp_rank");
  wild_ids = contract.rule<PaddingIds>("padding_ids") == PaddingIds::any;
  non_finite = verb != Verb::align && contract.rule<PaddingValues>("padding_values") == PaddingValues::any;
  row_stride = contains(contract.layouts, "row_stride");
  offset = contains(contract.layouts, "offset");
}

int64_t list_capacity(const Batch& batch, const Contract& contract) {
  const bool labelled = contract.rule<ForeignExperts>("foreign_experts") == ForeignExperts::labelled;
  const int64_t extra = contract.rule<SentinelBucket>("sentinel_bucket") == SentinelBucket::none ? 0 : 1;
  return batch.pairs() + (batch.alignment - 1) * ((labelled ? batch.experts() : batch.local_experts) + extra);
}

bool has_dense_input(const Contract& contract) {
  return !contract.takes("positions") && !contract.takes("sources");
}

bool gathers_by_position(const Contract& contract) {
  return contract.takes("positions") &&
         std::ranges::none_of(std::array{"sources", "permuted_weights", "used_rows", "offsets"},
                              [&](const char* argument) { return contract.takes(argument); });
}

std::optional<std::string> why_outside(const Batch& batch, const Contract& contract) {
  const AllowedFeatures allowed(batch.verb, contract);
  const Placements& layout = batch.layout;
  const CallForm form{.dtype = allowed.rows ? std::optional(batch.dtype) : std::nullopt,
                      .index_dtypes = {batch.index_dtype},
                      .sizes = {{"tokens", batch.tokens},
                                {"hidden", batch.hidden},
                                {"top_k", batch.top_k},
                                {"ep_size", batch.ep_size},
                                {batch.alignment_name(), batch.alignment},
                                {"local_experts", batch.local_experts},
                                {"elements", largest_tensor(batch, contract)}},
                      .placements = {layout.input, layout.output, layout.ids, layout.weights},
                      .arguments = {{"real_tokens", batch.real_tokens.has_value()},
                                    {"expert_map", batch.expert_map != ExpertMap::linear},
                                    {"scale", batch.scale != 1}}};
  if (auto reason = outside(form, contract)) return reason;
  if ((batch.sp_rank > 0 || batch.real_tokens > batch.tokens) && !allowed.sequence_parallel) {
    return "it takes no sp_rank";
  }
  if (batch.ep_size > 1 && !allowed.expert_parallel) return "it takes only EP = 1";
  if (batch.alignment > 1 && !allowed.alignment) return "it takes no aligned buckets";
  if (batch.has_sentinels() && !allowed.sentinels) return "it takes no id of -1 in a real row";
  if (batch.has_repeats() && !allowed.repeats) return "a token's experts must differ";
  if (batch.padding.ids == GarbageIds::wild && !allowed.wild_ids)
    return "its padding holds only ids in range";
  if (!is_finite(batch.padding.values) && !allowed.non_finite) return "its padding holds only finite values";
  if (batch.far == 0) return std::nullopt;
  if (batch.tokens == 0) return "far needs a token";
  const Layout rows = expert_output_layout(batch, contract);
  return gathers_by_position(contract) ? outside_far({with_rows_before(rows, batch.far)}, contract)
                                       : outside_rows_apart(rows, batch.far, "row_stride", contract);
}

}  // namespace warpsift::dispatcher
