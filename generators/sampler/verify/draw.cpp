// The generator of sampler.verify. Random drafts seldom get past the first position, so each request has a
// plan: drafts that are accepted up to some position, and there one that is on or over the edge.
#include <cfloat>
#include <cmath>
#include <numeric>

#include "generators/sampler/common/aimed_seeds.hpp"
#include "generators/sampler/common/draw.hpp"
#include "generators/sampler/common/draw_follow_ups.hpp"
#include "generators/sampler/common/draw_values.hpp"
#include "generators/sampler/verify/recipe.hpp"

namespace warpsift::sampler {
namespace {

using Probs = std::vector<float>;

/// What a draft is meant to test: certain acceptance, the edge of acceptance, or a target probability of 0.
enum class DraftKind { accepted, borderline, impossible };

/// Draws the requests of one recipe.
class RequestDraw {
 public:
  RequestDraw(Choices& choices, const InputRules& rules, const Contract& contract, const Speculation& recipe)
      : choices_(choices),
        rules_(rules),
        contract_(contract),
        frame_(recipe.frame()),
        drafts_(recipe.drafts),
        has_uniforms_(contract.passes("accept_uniforms", recipe.uniforms)),
        stops_early_(contract.rule<EarlyStop>("early_stop") != EarlyStop::never &&
                     !draws_own_drafts(recipe, contract)),
        has_draft_probs_(contract.takes("draft_probs") && !choices.one_in(5)),
        has_greedy_(contract.takes("greedy") && choices.one_in(2)) {}

  Request request() {
    Request request{.greedy = has_greedy_ && choices_.one_in(2)};
    const int64_t stop = choices_.between(0, drafts_);
    for (int64_t position = 0; position < drafts_; ++position) {
      const DraftKind kind = position < stop ? DraftKind::accepted
                                             : choices_.pick({DraftKind::borderline, DraftKind::borderline,
                                                              DraftKind::impossible, DraftKind::accepted});
      request.drafts.push_back(draft(kind, request.greedy));
    }
    request.bonus = distribution(request.greedy);
    if (contract_.takes("bonus_tokens")) request.bonus_token = draw_token(choices_, frame_.vocab);
    if (stops_early_ && choices_.one_in(4)) {
      for (int64_t position = choices_.between(0, std::min(stop, drafts_ - 1)); position < drafts_;
           ++position)
        request.drafts[position].token = -1;
    }
    if (contract_.takes("draw_uniforms")) request.uniform = aimed_uniform(step_of_last_draw(request, stop));
    if (rules_.non_finite >= NonFinite::tolerated && choices_.one_in(5)) break_distributions(request, stop);
    return request;
  }

 private:
  Row distribution(bool greedy) {
    const int kind = choices_.weighted({1, 3, 4});
    if (kind == 0) return one_hot_row(draw_token(choices_, frame_.vocab));
    if (kind == 1) return draw_exact_row(choices_, frame_, rules_, {});
    Row row = draw_row(choices_, frame_, rules_);
    if (greedy && choices_.one_in(2)) plant_tie(choices_, frame_, 1, row);
    return row;
  }

  /// Draws the draft model's distribution. It is unrelated to the target's, equal to it, or equal but for one
  /// token.
  Row proposal(const Row& target) {
    const int kind = choices_.weighted({4, 1, 2});
    if (kind == 0) return distribution(false);
    Row row = target;
    if (kind == 2) {
      row.patches.push_back(
          Patch::literal(draw_token(choices_, frame_.vocab), choices_.pick({1.0F, 0.5F, 4.0F})));
      row.total = 1;
    }
    return row;
  }

  /// The first token that passes `test`, searching from a random token and wrapping around.
  template <class Test>
  std::optional<int64_t> find_token(Test test) {
    int64_t token = draw_token(choices_, frame_.vocab);
    for (int64_t tries = 0; tries < frame_.vocab;
         ++tries, token = token + 1 == frame_.vocab ? 0 : token + 1) {
      if (test(token)) return token;
    }
    return std::nullopt;
  }

  Draft draft(DraftKind kind, bool greedy) {
    Draft draft{.target = distribution(greedy)};
    if (has_draft_probs_) draft.draft = proposal(draft.target);
    const Probs p = values_of(frame_, draft.target);
    const Probs q = draft.draft ? values_of(frame_, *draft.draft) : Probs(p.size(), 1);
    const int64_t first_maximum = std::ranges::max_element(p) - p.begin();
    const auto suits = [&](int64_t token) {
      if (kind == DraftKind::impossible) return p[token] == 0;
      if (greedy) return kind == DraftKind::accepted ? token == first_maximum : p[token] == p[first_maximum];
      if (kind == DraftKind::borderline) return p[token] > 0 && p[token] < q[token];
      return p[token] >= q[token] * (has_uniforms_ ? 0.001F : 1);
    };
    const auto possible = [&](int64_t token) { return q[token] >= FLT_MIN; };
    const auto found = find_token([&](int64_t token) { return possible(token) && suits(token); });
    draft.token = found ? *found : find_token(possible).value_or(0);
    if (!found && kind == DraftKind::accepted) draft.target = one_hot_row(draft.token);

    if (!contract_.takes("accept_uniforms")) return draft;
    const double edge = !found && kind == DraftKind::accepted ? 1 : double{p[draft.token]} / q[draft.token];
    draft.uniform = kind == DraftKind::accepted
                        ? allowed_uniform(edge * choices_.pick({0.5, 0.0, 0.125, 1 - 0x1p-18}), contract_)
                        : aimed_uniform(edge);
    return draft;
  }

  /// Any uniform, one at an end of the range, or one on or beside `edge`.
  float aimed_uniform(double edge) {
    const double any = static_cast<double>(choices_.between(1, 1023)) / 1024;
    return allowed_uniform(choices_.pick({any, any, any, 0.0, 1.0, 1.0, edge, edge, edge * (1 + 0x1p-23),
                                          edge * (1 - 0x1p-24), edge * (1 + 0x1p-14), edge * (1 - 0x1p-14)}),
                           contract_);
  }

  /// A step of the distribution function that the last token is drawn from, if the plan holds.
  double step_of_last_draw(const Request& request, int64_t stop) {
    Probs weights = values_of(frame_, stop == drafts_ ? request.bonus : request.drafts[stop].target);
    if (stop < drafts_ && request.drafts[stop].token >= 0) {
      const Probs q = values_of(frame_, request.drafts[stop].proposal());
      for (std::size_t i = 0; i < q.size(); ++i) weights[i] = std::max(weights[i] - q[i], 0.0F);
    }
    const auto token = find_token([&](int64_t at) { return weights[at] > 0; });
    if (!token) return 0.5;
    return std::accumulate(weights.begin(), weights.begin() + *token + 1, 0.0) /
           std::accumulate(weights.begin(), weights.end(), 0.0);
  }

  /// Invalidates one distribution, usually where the plan ends. Or it invalidates all of the target's, as a
  /// NaN in the model does.
  void break_distributions(Request& request, int64_t stop) {
    if (choices_.one_in(2)) {
      request.bonus = {.fill = {.value = NAN}};
      for (Draft& draft : request.drafts) draft.target = request.bonus;
      return;
    }
    const int64_t position = choices_.one_in(3) ? choices_.between(0, drafts_) : stop;
    if (position == drafts_) return break_row(choices_, frame_, request.bonus);
    Draft& draft = request.drafts[position];
    break_row(choices_, frame_, draft.draft && choices_.one_in(3) ? *draft.draft : draft.target);
  }

  Choices& choices_;
  const InputRules& rules_;
  const Contract& contract_;
  Recipe frame_;
  int64_t drafts_;
  bool has_uniforms_;
  bool stops_early_;
  bool has_draft_probs_;
  bool has_greedy_;
};

/// At offset 0, the positions of the whole batch count up from 0.
void aim_seeds(Choices& choices, const Contract& contract, Speculation& recipe) {
  if (!aims_seeds(choices, contract) || recipe.real_row_count() == 0) return;
  recipe.offset = 0;
  const int64_t positions = recipe.drafts + 1;
  if (contract.takes("seed"))
    recipe.seed = aimed_batch_seed(choices, recipe.real_row_count(), positions * recipe.vocab);
  if (!contract.takes("seeds")) return;
  const int64_t place = choices.between(0, recipe.real_row_count() * positions - 1);
  recipe.requests[place / positions % std::ssize(recipe.requests)].request_seed =
      aimed_request_seed(choices, contract.takes("positions") ? place : place % positions, recipe.vocab);
}

Speculation draw_batch(Choices& choices, const Scope& scope, bool may_pass_uniforms) {
  const Contract& contract = scope.contract;
  const Contract of_rows = row_contract(contract, Input::probs);
  const InputRules rules(of_rows, Verb::filter);
  Speculation recipe{.dtype = draw_value_dtype(choices, contract)};
  // Chains are short, but a kernel may give each position a lane.
  const int64_t longest = scope.elements <= 1 << 13 && choices.one_in(16) ? 70 : 5;
  recipe.drafts =
      draw_size(choices, contract, "drafts", 1, std::clamp<int64_t>(scope.elements / 8, 1, longest));
  recipe.vocab =
      draw_vocab(choices, {contract, std::max<int64_t>(1, scope.elements / (recipe.drafts + 1))}, rules);
  recipe.height = draw_batch_height(choices, scope, (recipe.drafts + 1) * recipe.vocab);
  recipe.uniforms = may_pass_uniforms && !choices.one_in(6);
  recipe.bonus_tokens = contract.takes("bonus_tokens") && choices.one_in(4);
  recipe.own_drafts =
      contains(contract.omissible, "own_drafts") && contract.takes("own_drafts") && choices.one_in(2);

  RequestDraw request_draw(choices, rules, contract, recipe);
  const int64_t most_entries = std::min<int64_t>(recipe.height, recipe.drafts > 8 ? 2 : 5);
  for (int64_t entries = most_entries == 0 ? 0 : choices.between(1, most_entries); entries > 0; --entries) {
    recipe.requests.push_back(request_draw.request());
  }

  recipe.target_placement = draw_input_placement(choices, contract, recipe.vocab);
  if (recipe.has_draft_probs())
    recipe.draft_placement = draw_input_placement(choices, contract, recipe.vocab);
  recipe.draft_tokens_dtype = draw_integer_dtype(choices, contract);
  recipe.tokens_dtype = draw_integer_dtype(choices, contract);
  recipe.request_ids = draw_request_map(choices, contract, false);
  if (pads_with_request_ids(contract) && choices.one_in(3))
    recipe.real_rows = draw_real_count(choices, recipe.height);
  if (contract.takes("seed") || contract.takes("seeds")) recipe.seed = choices.seed();
  recipe.offset = draw_offset(choices, contract);
  aim_seeds(choices, contract, recipe);
  recipe.alone = draw_alone(choices, contract);
  return recipe;
}

/// Draws one short chain whose target and draft distributions are unrelated and spread over a few tokens.
/// Many drafts are then rejected, and several tokens can replace each. That exposes any correlation between
/// the random numbers of drafting, acceptance and replacement.
Speculation draw_rejection_heavy_chain(Choices& choices, const Contract& contract) {
  Speculation recipe = draw_batch(choices, {contract, 16}, false);
  recipe.own_drafts = contains(contract.omissible, "own_drafts");
  recipe.vocab = draw_size(choices, contract, "vocab", 4, 8);
  recipe.height = least_size(contract.limit("rows"));
  recipe.real_rows.reset();
  const auto broad_row = [&] {
    Row row{.fill = {FillPattern::bell}, .total = 1.0F};
    row.fill.exponent = true;
    row.fill.scale = choices.pick({1.0F, 2.0F});
    row.fill.seed = choices.seed();
    return row;
  };
  Request request{.drafts = std::vector<Draft>(recipe.drafts), .bonus = broad_row()};
  for (Draft& draft : request.drafts) {
    draft.target = broad_row();
    if (contract.takes("draft_probs")) draft.draft = broad_row();
  }
  recipe.requests = {request};
  return recipe;
}

}  // namespace

std::optional<Speculation> draw_close_look_at_drafts(Choices& choices, const Contract& contract,
                                                     int64_t draws) {
  if (!draws_independently(contract) || passes_uniforms(contract, false)) return std::nullopt;
  Speculation recipe = draw_rejection_heavy_chain(choices, contract);
  recipe.dtype = preferred_dtype(contract.dtypes, DType::float32);
  recipe.height = close_look_height(choices, contract);
  recipe.alone = false;
  recipe.trials = draws;
  return outside_speculation(recipe, contract) ? std::nullopt : std::optional(recipe);
}

Speculation draw_speculation(Choices& choices, const Scope& scope) {
  constexpr int64_t close_look_budget = 1 << 18;
  const Contract& contract = scope.contract;
  if (!draws_independently(contract) || passes_uniforms(contract, false))
    return draw_batch(choices, scope, true);
  const bool has_drafter = contract.takes("own_drafts") && contract.takes("draft_probs");
  // Correlated random numbers may move only a hundredth of the mass, which takes 100,000 draws to detect.
  const bool close_look = has_drafter && scope.elements >= close_look_budget && !choices.one_in(3);
  if (!close_look && !choices.one_in(32)) return draw_batch(choices, scope, true);
  // The case's budget goes to draws from short rows.
  Speculation recipe = close_look || (has_drafter && choices.one_in(2))
                           ? draw_rejection_heavy_chain(choices, contract)
                           : draw_batch(choices, {contract, choices.pick({64, 256})}, false);
  recipe.trials =
      trials_for(batch_sizes_of(recipe), {contract, close_look ? 32 * scope.elements : scope.elements});
  return recipe;
}

}  // namespace warpsift::sampler
