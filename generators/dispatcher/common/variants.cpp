#include "generators/dispatcher/common/variants.hpp"

#include "generators/dispatcher/common/patterns.hpp"
#include "generators/noise.hpp"

namespace warpsift::dispatcher {
namespace {

void vary_values(Values& values, uint64_t variation) {
  values = {values.pattern, noise64(values.seed, variation)};
}

void vary_routing(Routing& routing, int64_t experts, uint64_t variation) {
  if (routing.ids.empty()) routing.seed = noise64(routing.seed, variation);
  const auto shift = static_cast<int64_t>(variation % static_cast<uint64_t>(experts));
  for (std::vector<int64_t>& row : routing.ids) {
    for (int64_t& id : row) id = id < 0 ? id : (id + shift) % experts;
  }
}

}  // namespace

std::optional<int64_t> replayable_height(const Batch& batch, const Contract& contract) {
  if (!contract.passes("real_tokens", batch.real_tokens.has_value()) ||
      contract.takes_scalar("real_tokens")) {
    return std::nullopt;
  }
  return batch.tokens;
}

Batch batch_at_step(Batch batch, const Step& step) {
  if (step.real_rows) batch.set_real_rows(*step.real_rows);
  if (step.data != 0) {
    const auto variation = static_cast<uint64_t>(step.data);
    vary_routing(batch.routing, batch.experts(), variation);
    if (batch.verb == Verb::align) return batch;
    vary_values(batch.rows, variation);
    vary_values(batch.weights, variation);
  }
  return batch;
}

std::optional<Batch> quiet_batch(Batch batch) {
  const bool unused_rows = batch.verb == Verb::combine && (batch.ep_size > 1 || batch.alignment > 1);
  const bool has_padding = batch.real_row_count() < batch.tokens || batch.has_sentinels() || unused_rows;
  if (!has_padding || batch.padding == Padding{}) return std::nullopt;
  batch.padding = {};
  return batch;
}

Batch copies_of_token(const Batch& batch, int64_t token, int64_t height) {
  const std::vector<int64_t> experts = chosen_experts(batch);
  const auto ids = std::span(experts).subspan(token * batch.top_k, batch.top_k);
  std::vector<float> weights(batch.top_k);
  token_weights(batch, token, weights);

  Batch copies = batch;
  copies.tokens = height;
  copies.real_tokens.reset();
  copies.sp_rank = 0;
  copies.routing = {.ids = std::vector(height, std::vector(ids.begin(), ids.end()))};
  copies.weights = {.values = std::vector(height, weights)};
  copies.rows = {.values = std::vector(height * batch.rows_per_token(), std::vector<float>(batch.hidden))};
  for (int64_t row = 0; row < std::ssize(copies.rows.values); ++row)
    row_values(batch, token * batch.rows_per_token() + row % batch.rows_per_token(), copies.rows.values[row]);
  copies.shuffle = 0;
  copies.far = 0;
  return copies;
}

Traits batch_traits(const Batch& batch, const Contract& contract) {
  // A combine without ids cannot tell another rank's pair from an id of -1.
  const bool blind = batch.verb == Verb::combine && !contract.takes("expert_ids");
  const auto any = [&](int64_t Placement::*amount) {
    return std::ranges::any_of(each_placement, [&](auto which) { return batch.layout.*which.*amount > 0; });
  };
  return traits_where(
      {{"empty", batch.tokens == 0},
       {"padded", batch.real_row_count() < batch.tokens},
       {"sequence_parallel", batch.sp_rank > 0 || batch.real_tokens > batch.tokens},
       {blind ? "unrouted" : "expert_parallel", batch.ep_size > 1},
       {"expert_map", batch.expert_map != ExpertMap::linear},
       {blind ? "unrouted" : "sentinel", batch.has_sentinels()},
       {"repeated_expert", batch.has_repeats()},
       {"scaled", batch.scale != 1},
       {"aligned", batch.alignment > 1},
       {"far", batch.far > 0},
       {name_of(batch.dtype),
        batch.dtype != DType::float32 && batch.dtype != plainest_dtype(contract.dtypes)},
       {name_of(batch.index_dtype), batch.index_dtype != plainest_dtype(contract.index_dtypes)},
       {"strided", any(&Placement::row_gap)},
       {"offset", any(&Placement::offset)}});
}

}  // namespace warpsift::dispatcher
