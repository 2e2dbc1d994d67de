#include "generators/dispatcher/common/recipe.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "generators/far.hpp"

namespace warpsift::dispatcher {
namespace {

void check_ids(const Field& field, const Batch& batch) {
  check_shape(field, "routing.ids", batch.routing.ids, batch.tokens, batch.top_k);
  for (const std::vector<int64_t>& row : batch.routing.ids) {
    for (const int64_t id : row) field.check_range("routing.ids", id, -1, batch.experts() - 1);
  }
}

void check_values(const Field& field, std::string_view key, const Values& values, int64_t height,
                  int64_t width, float largest) {
  check_shape(field, key, values.values, height, width);
  for (const std::vector<float>& row : values.values) {
    if (!std::ranges::all_of(row, [&](float value) { return std::abs(value) <= largest; })) {
      field.fail(key,
                 fmt::format("must be finite and at most {} in size, so that no sum overflows", largest));
    }
  }
}

void check_sizes(const Field& field, const Batch& batch) {
  field.check_range("tokens", batch.tokens, 0, max_tokens);
  field.check_range("hidden", batch.hidden, 1, max_hidden);
  field.check_range("local_experts", batch.local_experts, 1, max_local_experts);
  field.check_range("ep_size", batch.ep_size, 1, max_ranks);
  field.check_range("ep_rank", batch.ep_rank, 0, batch.ep_size - 1);
  field.check_range("top_k", batch.top_k, 1, std::min(max_top_k, batch.experts()));
  field.check_range(batch.alignment_name(), batch.alignment, 1, max_alignment);
  field.check_range("sp_rank", batch.sp_rank, 0, max_ranks - 1);
  field.check_range("real_tokens", batch.real_tokens.value_or(0), 0, max_ranks * max_tokens);
  field.check(batch.real_tokens || batch.sp_rank == 0, "sp_rank", "needs real_tokens");

  const Placements& layout = batch.layout;
  const int64_t rows =
      batch.capacity() * (batch.hidden + std::max(layout.input.row_gap, layout.output.row_gap));
  const int64_t maps = batch.tokens * (std::max(batch.top_k, batch.local_experts) +
                                       std::max(layout.ids.row_gap, layout.weights.row_gap));
  field.check(std::max(rows, maps) <= max_elements, "tokens", "a tensor would hold more than 2^29 elements");
}

}  // namespace

void Routing::fields(Field& field) {
  field.optional("pattern", pattern);
  field.optional("seed", seed);
  field.optional("sentinels", sentinels);
  field.optional("repeats", repeats);
  field.optional("ids", ids);
  field.check(ids.empty() || (pattern == RoutingPattern::cyclic && seed == 0 &&
                              sentinels == Sentinels::none && repeats == Repeats::none),
              "ids", "cannot be given beside a pattern, a seed, sentinels or repeats");
}

void Values::fields(Field& field) {
  field.optional("pattern", pattern);
  field.optional("seed", seed);
  field.optional("values", values);
  field.check(values.empty() || (pattern == ValuePattern::ramp && seed == 0), "values",
              "cannot be given beside a pattern or a seed");
}

void Padding::fields(Field& field) {
  field.optional("ids", ids);
  field.optional("values", values);
}

void Placements::fields(Field& field) {
  field.optional("input", input);
  field.optional("output", output);
  field.optional("ids", ids);
  field.optional("weights", weights);
}

int64_t Batch::real_row_count() const {
  return real_tokens ? std::clamp<int64_t>(*real_tokens - sp_rank * tokens, 0, tokens) : tokens;
}

bool Batch::has_sentinels() const {
  return routing.sentinels != Sentinels::none ||
         std::ranges::any_of(routing.ids, [](const std::vector<int64_t>& row) { return contains(row, -1); });
}

bool Batch::has_repeats() const {
  const auto repeats = [](const std::vector<int64_t>& row) {
    return std::ranges::any_of(row, [&](int64_t id) { return id != -1 && std::ranges::count(row, id) > 1; });
  };
  return (routing.repeats != Repeats::none && top_k > 1) || std::ranges::any_of(routing.ids, repeats);
}

void Batch::fields(Field& field) {
  field.required("tokens", tokens);
  field.optional("real_tokens", real_tokens);
  field.optional("sp_rank", sp_rank);
  const bool has_rows = verb != Verb::align;
  if (has_rows) field.required("hidden", hidden);
  field.required("top_k", top_k);
  field.required("local_experts", local_experts);
  field.optional("ep_size", ep_size, 1);
  field.optional("ep_rank", ep_rank);
  field.optional("expert_map", expert_map);
  field.optional(alignment_name(), alignment, 1);
  if (has_rows) bind_value_dtype(field, dtype);
  bind_index_dtype(field, "index_dtype", index_dtype);
  field.optional("routing", routing);
  if (has_rows) field.optional("rows", rows);
  if (has_rows) field.optional("weights", weights);
  if (verb == Verb::combine) field.optional("shuffle", shuffle);
  if (verb == Verb::combine) field.optional("scale", scale, 1);
  field.optional("padding", padding);
  field.optional("layout", layout);
  if (verb == Verb::combine) bind_far(field, "far", far);
  if (verb == Verb::combine) field.optional("alone", alone);

  check_sizes(field, *this);
  check_ids(field, *this);
  field.check(scale >= 0x1p-6F && scale <= most_scale(), "scale",
              "must be from 1/64 to 64 / top_k, so that no sum overflows");
  check_values(field, "rows.values", rows, tokens * rows_per_token(), hidden,
               dtype == DType::float16 ? 128.0F : 0x1p40F);
  check_values(field, "weights.values", weights, tokens, top_k, 4.0F);
}

}  // namespace warpsift::dispatcher
