#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "harness/ops/dispatcher/common/definition.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"
#include "harness/run/claims.hpp"
#include "harness/run/pieces.hpp"
#include "reference/dispatcher/combine/reference.hpp"

namespace warpsift::dispatcher {
namespace {

/// A row of `expert_output` that belongs to a token.
struct Contribution {
  int64_t row;  ///< In a dense `expert_output`, the slot.
  double weight;
};

int64_t used_rows_in(const Call& call, const Batch& batch) {
  if (call.has("used_rows")) return call.before("used_rows").integer();
  return call.has("offsets") ? call.before("offsets").integer({batch.local_experts}) : batch.capacity();
}

/// Whether the call's `expert_ids`, if it has them, send a real pair to one of this rank's experts.
bool is_routed_by_id(const Batch& batch, const Call& call, int64_t token, int64_t slot) {
  if (!call.has("expert_ids")) return true;
  const int64_t id = call.before("expert_ids").integer({token, slot});
  if (id < 0) return false;
  return call.has("expert_map") ? call.before("expert_map").integer({id}) >= 0
                                : id / batch.local_experts == batch.ep_rank;
}

bool has_only_sentinels(const Call& call, int64_t token) {
  if (!call.has("expert_ids")) return false;
  const Tensor ids = call.before("expert_ids");
  for (int64_t slot = 0; slot < ids.size(1); ++slot) {
    if (ids.integer({token, slot}) != -1) return false;
  }
  return true;
}

/// The rows that each real token must add up, read from the maps that the target got.
std::vector<std::vector<Contribution>> read_contributions(const Batch& batch, MapFormat format,
                                                          const Call& call) {
  const int64_t used = used_rows_in(call, batch);
  std::vector<std::vector<Contribution>> contributions(real_rows_in(call, batch.tokens));
  const auto optional_input = [&](const char* name) {
    return call.has(name) ? std::optional(call.before(name)) : std::nullopt;
  };
  const std::optional<Tensor> by_row = optional_input("permuted_weights");
  const std::optional<Tensor> by_pair = optional_input("weights");
  const auto add = [&](int64_t token, int64_t slot, int64_t row) {
    if (token >= std::ssize(contributions) || row < 0 || row >= used) return;
    contributions[token].push_back({row, by_row    ? by_row->number({row})
                                         : by_pair ? by_pair->number({token, slot})
                                                   : 1});
  };

  const bool by_slot = format.positions_by == PositionsBy::slot || !call.has("positions");
  if (!call.has("sources") || (call.has("positions") && by_slot)) {
    const std::optional<Tensor> positions = optional_input("positions");
    const int64_t first = rows_before(call, "expert_output");
    for (int64_t token = 0; token < std::ssize(contributions); ++token) {
      for (int64_t i = 0; i < (by_slot ? batch.top_k : batch.local_experts); ++i) {
        if (by_slot && !is_routed_by_id(batch, call, token, i)) continue;
        add(token, i, positions ? positions->integer({token, i}) - first : i);
      }
    }
    return contributions;
  }
  const Tensor sources = call.before("sources");
  for (int64_t row = 0; row < used; ++row) {
    const int64_t pair = sources.integer({row}) * format.pairs_per_source(batch);
    if (pair >= 0) add(pair / batch.top_k, pair % batch.top_k, row);
  }
  return contributions;
}

/// Writes out one column's sum, as in "0.5 * 3 (row 4) + 1 * 2 (row 7)".
std::string describe_sum(std::span<const Contribution> contributions, std::span<const Term> terms,
                         int64_t column, std::string_view unit) {
  constexpr std::size_t most = 4;
  std::string text;
  for (std::size_t i = 0; i < std::min(terms.size(), most); ++i) {
    text += fmt::format("{}{} * {} ({} {})", i == 0 ? "" : " + ", static_cast<float>(terms[i].weight),
                        terms[i].row[column], unit, contributions[i].row);
  }
  return terms.size() > most ? fmt::format("{} + {} more", text, terms.size() - most) : text;
}

std::optional<Failure> compare_token(int64_t token, std::span<const Contribution> contributions,
                                     const Call& call, Precision precision, float scale) {
  const Tensor rows = call.before("expert_output");
  const bool dense = rows.layout().shape.size() == 3;
  const auto columns = static_cast<std::size_t>(rows.layout().shape.back());
  std::vector<float> values((contributions.size() + 1) * columns);
  std::vector<Term> terms;
  for (const Contribution& contribution : contributions) {
    const std::span<float> row = std::span(values).subspan(terms.size() * columns, columns);
    dense ? rows.read({token, contribution.row}, row) : rows.read({contribution.row}, row);
    terms.push_back({contribution.weight, row});
  }
  const WeightedSum sum = weighted_sum(terms, columns, precision, scale);

  const std::span<float> got = std::span(values).last(columns);
  call.after("combined").read({token}, got);
  for (std::size_t i = 0; i < columns; ++i) {
    if (std::abs(got[i] - sum.exact[i]) <= sum.tolerance[i]) continue;
    const std::string actual = fmt::format("{}", got[i]);
    const Condition within = Elements{"combined", {token, static_cast<int64_t>(i)}}.are_within(
        sum.exact[i] - sum.tolerance[i], sum.exact[i] + sum.tolerance[i]);
    if (terms.empty()) {
      return claiming({Check::oracle, "unrouted_row",
                       fmt::format("token {0} has no routed pair, so combined[{0}, {1}] must be 0; it is {2}",
                                   token, i, actual),
                       "0", actual},
                      call, within);
    }
    const std::string expected = fmt::format("{:.9g}, within {:.2g}", sum.exact[i], sum.tolerance[i]);
    std::string formula = describe_sum(contributions, terms, static_cast<int64_t>(i), dense ? "slot" : "row");
    if (scale != 1) formula = fmt::format("{} * ({})", scale, formula);
    return claiming(
        {Check::oracle, "sum",
         fmt::format("combined[{}, {}] must be {} = {}; it is {}", token, i, formula, expected, actual),
         expected, actual},
        call, within);
  }
  return std::nullopt;
}

/// Judges a row that stands for no token, by the rule `padding_rows` or `sentinel_rows`.
std::optional<Failure> compare_padding(int64_t token, int64_t real_rows, PaddingRows promise,
                                       const Call& call) {
  if (promise == PaddingRows::unspecified) return std::nullopt;
  const Tensor combined = call.after("combined");
  const bool zero = promise == PaddingRows::zero;
  const int64_t bytes = size_of(combined.dtype());
  std::vector<float> got(combined.size(1));
  combined.read({token}, got);
  const std::byte* const row = combined.address({token});
  for (int64_t i = 0; i < std::ssize(got); ++i) {
    if (zero ? got[i] == 0 : std::count(row + i * bytes, row + (i + 1) * bytes, poison) == bytes) continue;
    const bool real = token < real_rows;
    const std::string why =
        real ? fmt::format("the ids of token {} are all -1", token)
             : fmt::format("{}: row {} is padding", describe_height(real_rows, combined.size(0)), token);
    const char* const expected = zero ? "0" : "left alone";
    const Elements element{"combined", {token, i}};
    return claiming(
        {zero ? Check::oracle : Check::memory, real ? "sentinel_rows" : "padding_rows",
         fmt::format("{}, so combined[{}, {}] must be {}; it is {}", why, token, i, expected, got[i]),
         expected, fmt::format("{}", got[i])},
        call, zero ? element.are(0) : unwritten(call, element));
  }
  return std::nullopt;
}

}  // namespace

Verdict judge_combine(const Batch& batch, const Contract& contract, const Call& call, Features& features) {
  const Tensor rows = call.before("expert_output");
  const Tensor combined = call.after("combined");
  const bool narrow = contract.rule<Accumulator>("accumulator") == Accumulator::input;
  const Precision precision{narrow ? rows.dtype() : DType::float32, combined.dtype()};
  const std::vector<std::vector<Contribution>> contributions =
      read_contributions(batch, MapFormat(contract), call);
  if (features.wanted()) {
    note_batch(batch, features);
    features.note("dispatcher.values",
                  static_cast<int64_t>(batch.rows.pattern) * 3 + static_cast<int64_t>(batch.weights.pattern));
    for (const std::vector<Contribution>& of_token : contributions)
      features.note_count("dispatcher.terms", std::ssize(of_token));
  }

  const auto padding_rows = contract.rule<PaddingRows>("padding_rows");
  const auto sentinel_rows = contract.rule<PaddingRows>("sentinel_rows");
  const int64_t real_rows = std::ssize(contributions);
  std::optional<Failure> failure;
  for (int64_t token = 0; token < batch.tokens && !failure; ++token) {
    if (token >= real_rows) {
      failure = compare_padding(token, real_rows, padding_rows, call);
    } else if (has_only_sentinels(call, token)) {
      features.note("dispatcher.sentinel row");
      failure = compare_padding(token, real_rows, sentinel_rows, call);
    } else {
      failure = compare_token(token, contributions[token], call, precision, batch.scale);
    }
  }
  return failure ? Verdict::fail(*failure) : Verdict::pass();
}

}  // namespace warpsift::dispatcher
