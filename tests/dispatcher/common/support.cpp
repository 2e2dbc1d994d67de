#include "tests/dispatcher/common/support.hpp"

#include <algorithm>
#include <cstring>

#include "generators/dispatcher/common/patterns.hpp"
#include "generators/dispatcher/common/rules.hpp"
#include "generators/noise.hpp"

namespace warpsift::dispatcher::test {
namespace {

void put(const Call& call, std::string_view name, Tensor::Index index, int64_t value) {
  if (call.has(name)) call.after(name).set_integer(index, value);
}

/// Scans the batch once per expert. Where the contract allows it, buckets are in reverse token order.
void permute_on_host(const Batch& batch, const Contract& contract, const Call& call) {
  const MapFormat format(contract);
  const Tensor ids = call.before("expert_ids");
  const bool reversed = contract.rule<BucketOrder>("bucket_order") == BucketOrder::any;
  const int64_t filler = format.filler == Filler::minus_one ? -1 : batch.capacity();
  put(call, "valid_tokens", {0}, batch.real_row_count());
  for (int64_t token = 0; token < batch.tokens; ++token) {
    for (int64_t i = 0; i < format.position_columns(batch); ++i) put(call, "positions", {token, i}, filler);
    for (int64_t slot = 0; slot < batch.top_k; ++slot) {
      put(call, "routed_ids", {token, slot},
          token < batch.real_row_count() ? ids.integer({token, slot}) : -1);
    }
  }

  const int64_t real_pairs = batch.real_row_count() * batch.top_k;
  int64_t row = 0;
  for (int64_t expert = 0; expert < batch.local_experts; ++expert) {
    const int64_t first = row;
    int64_t global = call.has("expert_map") ? 0 : batch.first_expert() + expert;
    while (call.has("expert_map") && call.before("expert_map").integer({global}) != expert) ++global;
    put(call, "offsets", {expert}, first);
    for (int64_t i = 0; i < real_pairs; ++i) {
      const int64_t pair = reversed ? real_pairs - 1 - i : i;
      const int64_t token = pair / batch.top_k;
      const int64_t slot = pair % batch.top_k;
      if (ids.integer({token, slot}) != global) continue;
      put(call, "row_experts", {row}, expert);
      put(call, "sources", {row}, format.source_unit == SourceUnit::token ? token : pair);
      put(call, "positions", {token, format.positions_by == PositionsBy::slot ? slot : expert}, row);
      if (call.has("permuted_hidden")) {
        std::memcpy(call.after("permuted_hidden").address({row}), call.before("hidden").address({token}),
                    batch.hidden * size_of(batch.dtype));
      }
      if (call.has("permuted_weights")) {
        call.after("permuted_weights").set_number({row}, call.before("weights").number({token, slot}));
      }
      ++row;
    }
    put(call, "counts", {expert}, row - first);
    for (; row % batch.alignment != 0; ++row) {
      put(call, "sources", {row}, filler);
      put(call, "row_experts", {row}, -1);
    }
  }
  put(call, "offsets", {batch.local_experts}, row);
}

/// Works from the recipe and ignores the maps, so it also shows that the maps describe the recipe.
void combine_on_host(const Batch& batch, const Contract& contract, const Call& call) {
  const bool narrow = contract.rule<Accumulator>("accumulator") == Accumulator::input;
  const auto held = [&](float value) { return narrow ? rounded_to(batch.dtype, value) : value; };
  const bool zero_padding = contract.rule<PaddingRows>("padding_rows") == PaddingRows::zero;
  const std::vector<int64_t> experts = chosen_experts(batch);
  const std::vector<int64_t> numbers = local_numbers(batch);
  const bool skips_sentinel_rows = call.has("expert_ids") && contract.rule_text("sentinel_rows") != "zero";
  std::vector<float> row(batch.hidden);
  std::vector<float> weights(batch.top_k, 1.0F);

  for (int64_t token = 0; token < (zero_padding ? batch.tokens : batch.real_row_count()); ++token) {
    const auto ids = std::span(experts).subspan(token * batch.top_k, batch.top_k);
    if (skips_sentinel_rows && token < batch.real_row_count() && std::ranges::max(ids) == -1) continue;
    if (call.has("weights") || call.has("permuted_weights")) token_weights(batch, token, weights);
    std::vector<float> sum(batch.hidden);
    for (int64_t slot = 0; slot < batch.top_k && token < batch.real_row_count(); ++slot) {
      const int64_t expert = experts[token * batch.top_k + slot];
      if (expert < 0 || numbers[expert] < 0) continue;
      row_values(batch, token * batch.top_k + slot, row);
      for (int64_t i = 0; i < batch.hidden; ++i) {
        sum[i] = held(sum[i] + held(held(weights[slot]) * rounded_to(batch.dtype, row[i])));
      }
    }
    for (float& value : sum) value = held(value * held(batch.scale));
    call.after("combined").write({token}, sum);
  }
}

}  // namespace

Subject::Subject(Verb verb, std::string_view contract_json)
    : OpUnderContract("dispatcher." + std::string(name_of(verb)), contract_json) {}

std::any Subject::draw(uint64_t seed, int64_t elements) const {
  SeededChoices choices(seed);
  return op.draw(choices, {contract, elements});
}

void Subject::run(const std::any& recipe, Call& call) const {
  call.clear();
  op.expand(recipe, contract, call);
  call.mirror();
  const Batch batch = batch_of(recipe);
  (batch.verb == Verb::permute ? permute_on_host : combine_on_host)(batch, contract, call);
}

Verdict Subject::judge(const std::any& recipe, const Call& call) const {
  std::vector<uint8_t> counters(4096);
  Features features(counters);
  return op.judge(recipe, contract, call, features);
}

Subject full_permute() {
  return {Verb::permute, R"({
    "arguments": ["first_expert", "alignment", "real_tokens", "sp_rank", "hidden", "weights", "valid_tokens",
                  "routed_ids", "counts", "offsets", "sources", "positions", "permuted_hidden", "permuted_weights"],
    "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"], "in_place": true,
    "layouts": ["row_stride", "offset"], "limits": {"tokens": {"min": 0}}, "sentinel_ids": "allowed"})"};
}

Subject full_combine() {
  return {Verb::combine, R"({
    "arguments": ["positions", "weights", "sources", "permuted_weights", "used_rows", "offsets", "real_tokens",
                  "sp_rank"],
    "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
    "layouts": ["row_stride", "offset"], "limits": {"tokens": {"min": 0}},
    "filler": "minus_one", "padding_rows": "zero"})"};
}

std::vector<Subject> varied_subjects() {
  return {
      full_permute(),
      full_combine(),
      {Verb::permute, "{}"},
      {Verb::permute, R"({"arguments": ["real_tokens", "sp_rank", "routed_ids"], "index_dtypes": ["int64"],
                          "scalars": ["real_tokens"], "padding_ids": "in_range"})"},
      {Verb::permute,
       R"({"arguments": ["hidden", "weights", "permuted_hidden", "permuted_weights", "alignment"],
                          "dtypes": ["bfloat16"], "bucket_order": "token", "sentinel_ids": "allowed",
                          "recompiles_on": ["top_k", "local_experts", "hidden", "tokens", "alignment"]})"},
      {Verb::permute,
       R"({"arguments": ["first_expert", "alignment", "sources", "positions"], "source_unit": "pair",
                          "filler": "past_end", "omissible": ["first_expert", "alignment"],
                          "limits": {"top_k": {"values": [6, 8]}, "tokens": {"min": 8, "multiple_of": 8}}})"},
      {Verb::permute, R"({"arguments": ["real_tokens", "positions", "weights", "permuted_weights"],
                          "positions_by": "expert", "limits": {"local_experts": {"max": 3}}})"},
      {Verb::combine, "{}"},
      {Verb::combine, R"({"arguments": ["sources", "permuted_weights", "used_rows", "real_tokens"],
                          "dtypes": ["bfloat16"], "filler": "minus_one", "output_dtype": "float32",
                          "padding_rows": "untouched"})"},
      {Verb::combine, R"({"arguments": ["positions", "weights", "offsets"], "filler": "past_end",
                          "dtypes": ["float16", "bfloat16"], "accumulator": "input", "padding_values": "finite",
                          "limits": {"hidden": {"multiple_of": 8}}})"},
      {Verb::combine, R"({"arguments": ["sources", "weights", "real_tokens"], "source_unit": "pair"})"},
      {Verb::combine, R"({"arguments": ["sources"], "filler": "past_end"})"},
      {Verb::combine, R"({"arguments": ["positions", "permuted_weights"], "positions_by": "expert",
                          "filler": "minus_one"})"},
      {Verb::permute,
       R"({"arguments": ["expert_map", "alignment", "weights", "sources", "positions", "row_experts",
                          "permuted_weights"], "omissible": ["expert_map"], "repeated_experts": "allowed",
                          "sentinel_ids": "allowed"})"},
      {Verb::permute,
       R"({"arguments": ["weights", "sources", "permuted_weights"], "repeated_experts": "allowed"})"},
      {Verb::permute, R"({"arguments": ["expert_map", "positions"], "positions_by": "expert"})"},
      {Verb::combine, R"({"arguments": ["expert_output"], "layouts": ["row_stride", "offset"]})"},
      {Verb::combine, R"({"arguments": ["weights", "expert_ids", "expert_map", "real_tokens", "scale"],
                          "omissible": ["expert_map"], "dtypes": ["float32", "float16", "bfloat16"],
                          "layouts": ["row_stride"], "accumulator": "input", "repeated_experts": "allowed",
                          "sentinel_rows": "untouched", "padding_rows": "untouched"})"},
      {Verb::combine,
       R"({"arguments": ["positions", "weights", "expert_ids", "first_expert", "local_experts"],
                          "sentinel_rows": "zero"})"},
      {Verb::combine,
       R"({"arguments": ["sources", "offsets", "expert_ids", "expert_map"], "filler": "minus_one",
                          "repeated_experts": "allowed"})"}};
}

Batch batch_of(const std::any& recipe) {
  if (const auto* permute = std::any_cast<BatchRecipe<Verb::permute>>(&recipe)) return *permute;
  return std::any_cast<BatchRecipe<Verb::combine>>(recipe);
}

}  // namespace warpsift::dispatcher::test
