#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <optional>
#include <vector>

#include "generators/dispatcher/route/rules.hpp"
#include "harness/ops/dispatcher/common/definition.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"
#include "harness/run/claims.hpp"
#include "reference/dispatcher/route/reference.hpp"

namespace warpsift::dispatcher {
namespace {

using Problem = std::optional<Failure>;

std::string list_text(std::span<const int64_t> ids) {
  std::string text;
  for (const int64_t id : ids) text += (text.empty() ? "" : ", ") + index_text(id);
  return "[" + text + "]";
}

Gate gate_of(const RouteRecipe& r, const Contract& contract, std::span<const float> bias) {
  const auto group_score = contract.rule<GroupScore>("group_score");
  int64_t terms = 1;
  if (group_score == GroupScore::top_two || (group_score == GroupScore::by_bias && !bias.empty())) terms = 2;
  if (group_score == GroupScore::top_share) terms = r.top_k / r.kept_groups;
  const bool narrow = contract.rule<Accumulator>("working_dtype") == Accumulator::input;
  const bool narrow_weights = contract.rule<Accumulator>("weight_dtype") == Accumulator::input;
  return {.sigmoid = r.scoring == Scoring::sigmoid,
          .bias = bias,
          .groups = r.groups,
          .kept_groups = r.kept_groups,
          .group_terms = r.groups > 1 ? terms : 1,
          .renormalize = r.renormalize,
          .scale = r.scale,
          .scaled_later = contract.rule<ScaledBy>("scaled_by") == ScaledBy::engine,
          .shared_scale = r.shared_scale,
          .shares_routed_sum = contract.rule<SharedWeight>("shared_weight") == SharedWeight::routed_sum,
          .ranks_logits = contract.rule<RanksBy>("ranks") == RanksBy::logits,
          .absolute_error = contract.rule<ScoreError>("score_error") == ScoreError::absolute,
          .masked_key_may_fall = contract.rule<MaskedKeys>("masked_keys") == MaskedKeys::any,
          .working = narrow ? r.dtype : DType::float32,
          .weight_dtype = narrow || narrow_weights ? r.dtype : DType::float32};
}

/// Judges the rows of one call, one after the other.
class RowJudge {
 public:
  RowJudge(const RouteRecipe& recipe, const Contract& contract, const Call& call, Features& features)
      : r_(recipe),
        call_(call),
        features_(features),
        lowest_id_(contract.rule<ExpertTies>("ties") == ExpertTies::lowest_id),
        descending_(contract.rule<SlotOrder>("slot_order") == SlotOrder::descending),
        underflow_weights_(contract.rule<UndefinedWeights>("underflow_weights")),
        nan_weights_(contract.rule<UndefinedWeights>("nan_weights")),
        padding_(contract.rule<RoutedPadding>("padding_rows")),
        bias_(call.has("bias") ? recipe.experts : 0),
        gate_(gate_of(recipe, contract, bias_)),
        logits_(recipe.experts),
        all_ids_(recipe.slots()),
        ids_(std::span(all_ids_).first(recipe.top_k)),
        weights_(recipe.slots()) {
    if (!bias_.empty()) call.before("bias").read({}, bias_);
  }

  Problem judge(int64_t token) {
    token_ = token;
    const Tensor ids = call_.after("expert_ids");
    for (int64_t slot = 0; slot < r_.slots(); ++slot) all_ids_[slot] = ids.integer({token, slot});
    call_.after("weights").read({token}, weights_);
    if (token >= r_.real_row_count()) return padding();
    if (Problem problem = distinct_ids()) return problem;
    if (Problem problem = shared_ids()) return problem;

    call_.before("logits").read({token}, logits_);
    if (!has_scores(logits_)) {
      features_.note("route.no scores", gate_.sigmoid ? 1 : 0);
      return finite_weights(nan_weights_, "nan_weights", "has NaN, +inf or no finite logit");
    }
    const RoutedRow row(gate_, logits_);
    if (Problem problem = choice(row)) return problem;
    if (Problem problem = lowest_id_ ? ties(row) : std::nullopt) return problem;
    if (Problem problem = descending_ ? order(row) : std::nullopt) return problem;
    close_ = close_ || row.close_call(ids_);
    return weights(row);
  }

  bool close() const { return close_; }

 private:
  Elements slots(const char* tensor, int64_t first, int64_t count = 1) const {
    return {tensor, {token_, first}, count};
  }
  Elements chosen() const { return slots("expert_ids", 0, r_.top_k); }

  Failure fail(const char* rule, std::string_view what, std::string expected, std::string actual) const {
    return {Check::oracle, rule, fmt::format("row {}: {}", token_, what), std::move(expected),
            std::move(actual)};
  }

  Failure wrong_experts(const char* rule, const RoutedRow& row, std::string_view why) const {
    const std::string expected = list_text(row.best(r_.top_k));
    return claiming_otherwise(
        fail(rule, fmt::format("{}; the experts may be {}, and are {}", why, expected, list_text(ids_)),
             expected, list_text(ids_)),
        call_, chosen());
  }

  Problem padding() const {
    for (int64_t slot = 0; slot < r_.slots() && padding_ != RoutedPadding::unspecified; ++slot) {
      const bool id = all_ids_[slot] != -1;
      if (!id && (padding_ == RoutedPadding::masked || weights_[slot] == 0)) continue;
      const char* const expected = id ? "-1" : "0";
      const std::string actual = id ? index_text(all_ids_[slot]) : fmt::format("{}", weights_[slot]);
      return claiming({Check::oracle, "padding_rows",
                       fmt::format("{0}: row {1} is padding, so {2}[{1}, {3}] must be {4}; it is {5}",
                                   describe_height(r_.real_row_count(), r_.tokens), token_,
                                   id ? "expert_ids" : "weights", slot, expected, actual),
                       expected, actual},
                      call_, id ? slots("expert_ids", slot).are(-1) : slots("weights", slot).are(0));
    }
    return std::nullopt;
  }

  Problem distinct_ids() const {
    const auto valid = [&](int64_t id) {
      return id >= 0 && id < r_.experts && std::ranges::count(ids_, id) == 1;
    };
    const auto bad = std::ranges::find_if_not(ids_, valid);
    if (bad == ids_.end()) return std::nullopt;
    const std::string expected = fmt::format("{} distinct ids from 0 to {}", r_.top_k, r_.experts - 1);
    return claiming(
        fail("ids", fmt::format("the experts must be {}; they are {}", expected, list_text(ids_)), expected,
             list_text(ids_)),
        call_,
        *bad >= 0 && *bad < r_.experts ? chosen().count(*bad, 0, 1) : chosen().are_within(0, r_.experts - 1));
  }

  Problem shared_ids() const {
    for (int64_t slot = r_.top_k; slot < r_.slots(); ++slot) {
      const int64_t id = r_.experts + slot - r_.top_k;
      if (all_ids_[slot] == id) continue;
      const std::string actual = index_text(all_ids_[slot]);
      return claiming(
          fail("shared_ids",
               fmt::format("slot {} must hold the shared expert {}; it holds {}", slot, id, actual),
               std::to_string(id), actual),
          call_, slots("expert_ids", slot).are(id));
    }
    return std::nullopt;
  }

  Problem choice(const RoutedRow& row) const {
    if (!row.groups_allow(ids_)) {
      return wrong_experts(
          "groups", row,
          fmt::format("an expert lies outside the best {} of {} groups", r_.kept_groups, r_.groups));
    }
    const std::optional<Misranking> misranking = row.misranking(ids_);
    if (!misranking) return std::nullopt;
    const Failure failure =
        wrong_experts("choice", row,
                      fmt::format("expert {} (key at least {:.9g}) comes before expert {} (at most {:.9g})",
                                  misranking->passed_over, row.key(misranking->passed_over).low,
                                  misranking->chosen, row.key(misranking->chosen).high));
    if (row.group_of(misranking->chosen) != row.group_of(misranking->passed_over)) return failure;
    return with_claim(failure,
                      {chosen().include(misranking->passed_over), {chosen().include(misranking->chosen)}});
  }

  Problem ties(const RoutedRow& row) const {
    // Only a group that holds a chosen expert is known to have been kept.
    const auto kept = [&](int64_t expert) {
      return std::ranges::any_of(ids_, [&](int64_t id) { return row.group_of(id) == row.group_of(expert); });
    };
    for (std::size_t slot = 0; slot < ids_.size(); ++slot) {
      const auto ahead = ids_.first(descending_ ? slot : ids_.size());
      for (int64_t lower = 0; lower < ids_[slot]; ++lower) {
        if (!row.exactly_tied(lower, ids_[slot])) continue;
        features_.note("route.tie", gate_.bias.empty() ? 0 : 1);
        if (contains(ahead, lower) || !kept(lower)) continue;
        return wrong_experts(
            "ties", row, fmt::format("experts {} and {} tie, so the first comes first", lower, ids_[slot]));
      }
    }
    return std::nullopt;
  }

  Problem order(const RoutedRow& row) const {
    int64_t weakest = ids_[0];
    for (const int64_t id : ids_) {
      if (row.key(id).low > row.key(weakest).high) {
        return wrong_experts("slot_order", row,
                             fmt::format("expert {} has a higher key than expert {}", id, weakest));
      }
      if (row.key(id).high < row.key(weakest).high) weakest = id;
    }
    return std::nullopt;
  }

  Problem finite_weights(UndefinedWeights promise, const char* rule, std::string_view why) const {
    const auto bad = std::ranges::find_if(weights_, [](float weight) { return !std::isfinite(weight); });
    if (promise == UndefinedWeights::unspecified || bad == weights_.end()) return std::nullopt;
    return claiming(fail(rule,
                         fmt::format("it {}, and its weights must still be finite; slot {} has {}", why,
                                     bad - weights_.begin(), *bad),
                         "a finite weight", fmt::format("{}", *bad)),
                    call_, slots("weights", bad - weights_.begin()).are_within(-FLT_MAX, FLT_MAX));
  }

  Problem weights(const RoutedRow& row) const {
    if (row.may_underflow(ids_)) {
      features_.note("route.underflow", gate_.sigmoid ? 1 : 0);
      if (underflow_weights_ == UndefinedWeights::unspecified) return std::nullopt;
      if (Problem problem = finite_weights(underflow_weights_, "underflow_weights",
                                           "has chosen scores that all underflow")) {
        return problem;
      }
    }
    std::vector<Range> allowed = row.weights(ids_);
    if (r_.shared_experts > 0) allowed.resize(r_.slots(), row.shared_weight(ids_));
    for (int64_t slot = 0; slot < r_.slots(); ++slot) {
      if (allowed[slot].holds(weights_[slot])) continue;
      const std::string expected = fmt::format("{:.9g} to {:.9g}", allowed[slot].low, allowed[slot].high);
      return claiming(fail(slot < r_.top_k ? "weights" : "shared_weight",
                           fmt::format("the weight of {}expert {} in slot {} must be {}; it is {}",
                                       slot < r_.top_k ? "" : "the shared ", all_ids_[slot], slot, expected,
                                       weights_[slot]),
                           expected, fmt::format("{}", weights_[slot])),
                      call_, slots("weights", slot).are_within(allowed[slot].low, allowed[slot].high),
                      as_seen(call_, chosen()));
    }
    return std::nullopt;
  }

  const RouteRecipe& r_;
  const Call& call_;
  Features& features_;
  bool lowest_id_;
  bool descending_;
  UndefinedWeights underflow_weights_;
  UndefinedWeights nan_weights_;
  RoutedPadding padding_;
  std::vector<float> bias_;
  Gate gate_;

  int64_t token_ = 0;
  std::vector<float> logits_;
  std::vector<int64_t> all_ids_;
  std::span<const int64_t> ids_;  ///< Those of the routed experts.
  std::vector<float> weights_;
  bool close_ = false;
};

void note_recipe(const RouteRecipe& r, Features& features) {
  const auto bit = [](bool holds, int place) { return holds ? int64_t{1} << place : 0; };
  features.note("route.settings", bit(r.scoring == Scoring::sigmoid, 0) + bit(r.renormalize, 1) +
                                      bit(r.bias.has_value(), 2) + bit(r.kept_groups < r.groups, 3) +
                                      bit(r.bias && r.bias->shift < 0, 4));
  features.note("route.logits",
                static_cast<int64_t>(r.logits.pattern) * 4 + static_cast<int64_t>(r.logits.specials));
  features.note("route.padding", bit(r.real_row_count() == 0, 0) + bit(r.real_row_count() < r.tokens, 1) +
                                     static_cast<int64_t>(r.padding) * 4);
  features.note("route.layout", bit(r.layout.row_gap > 0, 0) + bit(r.layout.offset > 0, 1) +
                                    static_cast<int64_t>(r.dtype) * 4);
  features.note_count("route.tokens", r.tokens);
  features.note_count("route.experts", r.experts);
  features.note_count("route.top_k", r.top_k);
  features.note_count("route.groups", r.groups);
  features.note_count("route.shared experts", r.shared_experts);
  features.note_count("route.spare experts", r.experts / r.groups * r.kept_groups - r.top_k);
}

}  // namespace

bool is_clear_route(const RouteRecipe& recipe, const Contract& contract, int64_t token) {
  std::vector<float> logits(recipe.experts);
  recipe.logits.fill(token, logits);
  for (float& logit : logits) logit = rounded_to(recipe.dtype, logit);
  if (!has_scores(logits)) return true;
  std::vector<float> bias(contract.passes("bias", recipe.bias.has_value()) ? recipe.experts : 0);
  if (recipe.bias) recipe.bias->fill(0, bias);
  const Gate gate = gate_of(recipe, contract, bias);
  return RoutedRow(gate, logits).is_clear(recipe.top_k);
}

Verdict judge_route(const RouteRecipe& recipe, const Contract& contract, const Call& call,
                    Features& features) {
  note_recipe(recipe, features);
  RowJudge rows(recipe, contract, call, features);
  for (int64_t token = 0; token < recipe.tokens; ++token) {
    if (const Problem problem = rows.judge(token)) return Verdict::fail(*problem);
  }
  return rows.close() ? Verdict::too_close() : Verdict::pass();
}

}  // namespace warpsift::dispatcher
