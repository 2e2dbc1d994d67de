#include "harness/ops/dispatcher/common/batch_figure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "generators/dispatcher/common/patterns.hpp"
#include "harness/ops/dispatcher/common/definition.hpp"

namespace warpsift::dispatcher {
namespace {

constexpr int64_t most_columns = 12;
constexpr int64_t most_slots = 8;

using PairsByToken = std::vector<int64_t>;

/// How often the used rows of a list name each token.
PairsByToken listed_pairs(const Batch& batch, const Tensor& list, int64_t used, int64_t per_token) {
  PairsByToken counts(batch.tokens);
  for (int64_t row = 0; row < std::min(used, list.size(0)); ++row) {
    const int64_t entry = list.integer({row});
    if (entry >= 0 && entry / per_token < batch.tokens) ++counts[entry / per_token];
  }
  return counts;
}

/// How many pairs of each token the target routed, read from the first output that shows it.
std::optional<PairsByToken> routed_pairs(const Batch& batch, const Contract& contract, const Call& call,
                                         const Buckets& buckets) {
  if (call.has("sorted_pairs"))
    return listed_pairs(batch, call.after("sorted_pairs"), call.after("used_rows").integer(), batch.top_k);

  if (call.has("sources")) {
    const int64_t used =
        call.has("offsets") ? call.after("offsets").integer({batch.local_experts}) : buckets.offsets.back();
    return listed_pairs(batch, call.after("sources"), used,
                        batch.top_k / MapFormat(contract).pairs_per_source(batch));
  }
  if (!call.has("routed_ids")) return std::nullopt;
  const Tensor ids = call.after("routed_ids");
  const std::vector<int64_t> numbers = local_numbers(batch);
  PairsByToken counts(batch.tokens);
  for (int64_t pair = 0; pair < batch.pairs(); ++pair) {
    const int64_t id = ids.integer({pair / batch.top_k, pair % batch.top_k});
    if (id >= 0 && id < batch.experts() && numbers[id] >= 0) ++counts[pair / batch.top_k];
  }
  return counts;
}

}  // namespace

Figure batch_figure(const Batch& batch, const Contract& contract, const Call& call, const Buckets& buckets) {
  const int64_t real = real_rows_in(call, batch.tokens);
  std::vector<bool> in_bucket(batch.pairs());
  PairsByToken expected(batch.tokens);
  for (const std::vector<int64_t>& bucket : buckets.pairs) {
    for (const int64_t pair : bucket) {
      in_bucket[pair] = true;
      ++expected[pair / batch.top_k];
    }
  }
  const std::optional<PairsByToken> actual = routed_pairs(batch, contract, call, buckets);
  const bool differs = actual && *actual != expected;
  const int64_t focus = differs ? std::ranges::mismatch(expected, *actual).in1 - expected.begin() : real;
  const Window window = window_around(focus, most_columns, batch.tokens);

  Figure figure{fmt::format("The batch: {}", describe_height(real, batch.tokens))};
  const auto add_row = [&](std::string label, const auto& cell_of) {
    Figure::Row& row = figure.rows.emplace_back(std::move(label));
    for (int64_t token = window.first; token < window.end; ++token) row.cells.push_back(cell_of(token));
  };
  add_row("row", [](int64_t token) { return Figure::Cell{fmt::to_string(token)}; });
  add_row("", [&](int64_t token) {
    return token < real ? Figure::Cell{"real"} : Figure::Cell{"padding", Mark::special};
  });
  const Tensor ids = call.before("expert_ids");
  for (int64_t slot = 0; slot < std::min(batch.top_k, most_slots); ++slot) {
    add_row(batch.top_k == 1 ? "expert" : fmt::format("expert, slot {}", slot), [&](int64_t token) {
      return Figure::Cell{fmt::to_string(ids.integer({token, slot})),
                          in_bucket[token * batch.top_k + slot] ? Mark::strong : Mark::faint};
    });
  }
  add_row("pairs to route", [&](int64_t token) { return Figure::Cell{fmt::to_string(expected[token])}; });
  if (actual) {
    add_row("pairs routed", [&](int64_t token) {
      return Figure::Cell{fmt::to_string((*actual)[token]),
                          (*actual)[token] == expected[token] ? Mark::plain : Mark::wrong};
    });
  }
  if (real >= window.first && real < window.end) figure.cut = real - window.first;
  figure.legend = "Blue: a pair that belongs in a bucket of this rank.";
  return figure;
}

}  // namespace warpsift::dispatcher
