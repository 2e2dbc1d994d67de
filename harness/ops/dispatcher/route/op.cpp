// dispatcher.route: turn a router's logits into each token's experts and weights.
#include <cmath>

#include "generators/dispatcher/common/expand.hpp"
#include "generators/dispatcher/common/patterns.hpp"
#include "generators/dispatcher/route/rules.hpp"
#include "generators/noise.hpp"
#include "harness/op.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"
#include "harness/ops/dispatcher/common/notables.hpp"
#include "harness/run/alone.hpp"
#include "model/errors.hpp"

namespace warpsift::dispatcher {
namespace {

void require_whole_groups(const Contract& contract) {
  if (contract.takes("groups") == contract.takes("kept_groups")) return;
  throw InputError("the contract of dispatcher.route: arguments: groups and kept_groups go together");
}

void add_tensors(const RouteRecipe& r, const Contract& contract, Call& call) {
  std::vector<float> row(r.experts);
  const Tensor logits = call.main_input("logits", r.layout.matrix(r.dtype, r.tokens, r.experts), contract);
  for (int64_t token = 0; token < r.tokens; ++token) {
    r.logits.fill(token, row);
    if (token >= r.real_rows()) spoil_values(r.padding, row);
    logits.write({token}, row);
  }
  if (contract.passes("bias", r.bias.has_value())) {
    r.bias.value_or(Scores{}).fill(0, row);
    call.input("bias", Layout::dense(DType::float32, {r.experts})).write({}, row);
  }
  if (!contract.passes("real_tokens", r.real_tokens.has_value())) return;
  if (contract.takes_scalar("real_tokens")) return call.integer("real_tokens", r.real_rows());
  call.input("real_tokens", Layout::dense(DType::int32, {1})).set_integer({0}, r.real_rows());
}

void add_settings(const RouteRecipe& r, const Contract& contract, Call& call) {
  const auto add = [&](std::string_view name, bool used, int64_t value) {
    if (contract.passes(name, used)) call.integer(name, value);
  };
  const bool sigmoid = r.scoring == Scoring::sigmoid;
  call.integer("top_k", r.top_k);
  add("sigmoid", sigmoid, sigmoid ? 1 : 0);
  add("renormalize", r.renormalize, r.renormalize ? 1 : 0);
  add("groups", r.groups > 1, r.groups);
  add("kept_groups", r.groups > 1, r.kept_groups);
  if (contract.passes("scale", r.scale != 1)) call.number("scale", r.scale);
  add("shared_experts", r.shared_experts > 0, r.shared_experts);
  if (contract.passes("shared_scale", r.shared_scale != 1)) call.number("shared_scale", r.shared_scale);
}

struct Route {
  using Recipe = RouteRecipe;
  static constexpr auto notables = route_notables;

  static OpSpec spec() {
    constexpr Role in = Role::input;
    constexpr bool probed = true;
    OpSpec spec;
    spec.name = "dispatcher.route";
    spec.summary = "Turns a router's logits into each token's experts and weights";
    spec.arguments = {
        {"logits", in, false, "float [tokens, experts]", "The router's output"},
        {"top_k", in, false, "number", "Routed experts per token"},
        {"sigmoid", in, true, "number", "1 to score by sigmoid, 0 by softmax"},
        {"bias", in, true, "float32 [experts]", "Added to the scores for the choice, not for the weights"},
        {"groups", in, true, "number", "The experts form this many equal runs"},
        {"kept_groups", in, true, "number", "A token chooses within this many best groups"},
        {"renormalize", in, true, "number", "1 to divide a token's weights by their sum"},
        {"scale", in, true, "number", "Multiplies the weights, last"},
        {"shared_experts", in, true, "number", "Further columns, for the experts that every token gets"},
        {"shared_scale", in, true, "number", "Multiplies the shared experts' weights"},
        {"real_tokens", in, true, "int32 [1]", "The rows from this one on are padding", true},
        {"expert_ids", Role::output, false, "index [tokens, top_k + shared_experts]", "Each token's experts"},
        {"weights", Role::output, false, "float32 [tokens, top_k + shared_experts]", "Their weights"}};
    spec.dtypes = {DType::float32, DType::float16, DType::bfloat16};
    spec.layouts = {"row_stride", "offset"};
    spec.sizes = {"tokens", "experts", "top_k", "groups", "shared_experts"};
    spec.height = "tokens";
    spec.rules = {
        rule_of("scoring", Scoring::softmax, "The scores, without the argument `sigmoid`"),
        rule_of("renormalizes", Renormalizes::never, "When it does so, without the argument `renormalize`"),
        rule_of("group_score", GroupScore::by_bias, "How many of its highest keys add up to a group's score",
                probed),
        rule_of("scaled_by", ScaledBy::router,
                "Who applies `scale`: the router to the weights, or the engine later", probed),
        rule_of("shared_weight", SharedWeight::one, "A shared expert's weight, before any scale", probed),
        rule_of("ties", ExpertTies::any, "Which of the experts with one logit and bias come first", probed)
            .strongest_first(),
        rule_of("slot_order", SlotOrder::any, "The order of a token's experts", probed).strongest_first(),
        rule_of("ranks", RanksBy::scores, "What the choice compares when there is no bias").strongest_first(),
        rule_of("working_dtype", Accumulator::float32, "The dtype in which scores are held", probed)
            .strongest_first(),
        rule_of("weight_dtype", Accumulator::float32, "The dtype to which weights are rounded", probed)
            .strongest_first(),
        rule_of("score_error", ScoreError::absolute, "Whether a small score keeps its digits", probed)
            .strongest_first(),
        rule_of("underflow_weights", UndefinedWeights::finite,
                "Renormalised weights whose scores all underflow", probed)
            .strongest_first(),
        rule_of("non_finite", NonFiniteLogits::never, "Which logits occur that are not finite")
            .strongest_first(),
        rule_of("masked_keys", MaskedKeys::bias, "The key of a biased expert whose logit is -inf", probed)
            .strongest_first(),
        rule_of("nan_weights", UndefinedWeights::unspecified, "The weights of a row with NaN or +inf", probed)
            .strongest_first(),
        rule_of("padding_rows", RoutedPadding::masked, "What the padding rows of the outputs hold", probed)
            .strongest_first(),
        rule_of("padding_values", PaddingValues::any, "Whether padding may hold NaN and infinities")
            .strongest_first()};
    spec.defaults.limits["tokens"].min = 1;
    return spec;
  }

  static Recipe draw(Choices& choices, const Scope& scope) {
    require_whole_groups(scope.contract);
    return draw_route(choices, scope, [&](const Recipe& r, int64_t token) {
      return is_clear_route(r, scope.contract, token);
    });
  }
  static std::optional<std::string> outside(const Recipe& recipe, const Contract& contract) {
    require_whole_groups(contract);
    return why_outside(recipe, contract);
  }
  static constexpr auto shrink = shrink_route;
  static constexpr auto traits = route_traits;
  static constexpr auto judge = judge_route;

  static void expand(const Recipe& r, const Contract& contract, Call& call) {
    add_tensors(r, contract, call);
    add_settings(r, contract, call);
    // The judge checks the padding rows, as far as they are promised.
    const Rows real{r.real_rows(), r.real_rows()};
    call.output("expert_ids", Layout::dense(r.index_dtype, {r.tokens, r.slots()}), real);
    call.output("weights", Layout::dense(DType::float32, {r.tokens, r.slots()}), real);
  }

  static Verdict follow_up(const Recipe& r, const Contract& contract, Launcher& launcher,
                           Features& features) {
    if (!r.alone || !contract.batch_invariant) return Verdict::pass();
    const auto logits_of = [&](int64_t token) {
      std::vector<float> row(r.experts);
      r.logits.fill(token, row);
      return row;
    };
    const auto has_scores = [&](int64_t token) {
      const std::vector<float> row = logits_of(token);
      return std::ranges::all_of(row, [](float logit) { return logit < INFINITY; }) &&
             std::ranges::max(row) > -INFINITY;
    };
    const auto expand_alone = [&](int64_t token, Call& call) {
      Recipe single = r;
      single.tokens = least_size(contract.limit("tokens"));
      single.logits = {.values = std::vector(single.tokens, logits_of(token))};
      single.real_tokens.reset();
      expand(single, contract, call);
    };
    return check_rows_alone({.real_rows = r.real_rows(),
                             .has_result = has_scores,
                             .expand = [&](Call& call) { expand(r, contract, call); },
                             .expand_alone = expand_alone,
                             .results = rows_of({"expert_ids", "weights"})},
                            launcher, features);
  }

  static std::optional<int64_t> padded_height(const Recipe& r, const Contract& contract) {
    const bool on_device =
        contract.passes("real_tokens", r.real_tokens.has_value()) && !contract.takes_scalar("real_tokens");
    return on_device ? std::optional(r.tokens) : std::nullopt;
  }

  static Recipe at_step(Recipe r, const Step& step, const Contract& /*contract*/) {
    if (step.real) r.real_tokens = step.real;
    if (step.data == 0) return r;
    const auto variation = static_cast<uint64_t>(step.data);
    // Other seeds would undo the aim, so the tokens only trade the rows that were picked.
    if (std::vector<int64_t>& picks = r.logits.picks; !picks.empty()) {
      std::rotate(picks.begin(), picks.begin() + static_cast<int64_t>(variation % picks.size()), picks.end());
      return r;
    }
    const auto vary = [&](Scores& scores) {
      if (scores.values.empty()) scores.seed = noise64(scores.seed, variation);
      for (std::vector<float>& row : scores.values) {
        std::rotate(row.begin(), row.begin() + static_cast<int64_t>(variation % row.size()), row.end());
      }
    };
    vary(r.logits);
    if (r.bias) vary(*r.bias);
    return r;
  }

  static std::optional<Recipe> with_quiet_padding(Recipe r) {
    if (r.real_rows() == r.tokens || r.padding == GarbageValues::zero) return std::nullopt;
    r.padding = GarbageValues::zero;
    return r;
  }
};

}  // namespace
}  // namespace warpsift::dispatcher

namespace warpsift::ops {
Op dispatcher_route() { return make_op<dispatcher::Route>(); }
}  // namespace warpsift::ops
