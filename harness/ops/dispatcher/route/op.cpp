// dispatcher.route: turn a router's logits into each token's experts and weights.
#include <algorithm>

#include "generators/dispatcher/common/patterns.hpp"
#include "generators/dispatcher/common/rules.hpp"
#include "generators/dispatcher/route/rules.hpp"
#include "generators/noise.hpp"
#include "harness/op.hpp"
#include "harness/ops/dispatcher/common/coverage_goals.hpp"
#include "harness/ops/dispatcher/common/judges.hpp"
#include "harness/run/alone.hpp"
#include "model/errors.hpp"
#include "reference/dispatcher/route/reference.hpp"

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
    if (token >= r.real_row_count()) replace_with_garbage(r.padding, row);
    logits.write({token}, row);
  }
  if (contract.passes("bias", r.bias.has_value())) {
    r.bias.value_or(Scores{}).fill(0, row);
    call.input("bias", Layout::dense(DType::float32, {r.experts})).write({}, row);
  }
  if (!contract.passes("real_tokens", r.real_rows.has_value())) return;
  if (contract.takes_scalar("real_tokens")) return call.integer("real_tokens", r.real_row_count());
  call.input("real_tokens", Layout::dense(DType::int32, {1})).set_integer({0}, r.real_row_count());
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
  static constexpr auto coverage_goals = route_coverage_goals;

  static OpSpec spec() {
    constexpr Role in = Role::input;
    constexpr bool probed = true;
    OpSpec spec;
    spec.name = "dispatcher.route";
    spec.summary = "Turns a router's logits into each token's experts and weights";
    spec.arguments = {
        {"logits", in, false, "dtype [tokens, experts]",
         "The router's output. Under `in_place` the target may overwrite it."},
        {"top_k", in, false, "integer",
         "How many routed experts each token gets. The kept groups have at least that many."},
        {"sigmoid", in, true, "integer",
         "1 to score by sigmoid, and 0 to score by softmax. Without it, the rule `scoring` decides."},
        {"bias", in, true, "float32 [experts]",
         "Added to the scores for the choice, but not for the weights. It is finite, of either sign, and 0 "
         "when off."},
        {"groups", in, true, "integer",
         "The number of equal groups of experts, each with at least two. It comes with `kept_groups`, and is "
         "1 when off."},
        {"kept_groups", in, true, "integer",
         "How many of the best groups a token chooses from. It is 1 when off."},
        {"renormalize", in, true, "integer",
         "1 to divide a token's weights by their sum, and otherwise 0. Without it, the rule `renormalizes` "
         "decides."},
        {"scale", in, true, "number", "Multiplies the weights as the last step, and lies from 1/64 to 64."},
        {"shared_experts", in, true, "integer", "How many further experts every token gets, from 0 to 16."},
        {"shared_scale", in, true, "number",
         "Multiplies the weights of the shared experts, and lies from 1/64 to 64."},
        {"real_tokens", in, true, "int32 [1]",
         "Rows from this one on are padding. It lies from 0 to `tokens`.", true},
        {"expert_ids", Role::output, false, "index [tokens, top_k + shared_experts]",
         "Each token's experts. They are distinct in every real row, whatever its logits hold."},
        {"weights", Role::output, false, "float32 [tokens, top_k + shared_experts]",
         "The weights of those experts."}};
    spec.dtypes = {DType::float32, DType::float16, DType::bfloat16};
    spec.layouts = {"row_stride", "offset"};
    spec.sizes = {"tokens", "experts", "top_k", "groups", "shared_experts"};
    spec.height = "tokens";
    spec.rules = {
        rule_of("scoring", Scoring::softmax,
                "How logits become scores in a call without the argument `sigmoid`."),
        rule_of("renormalizes", Renormalizes::never,
                "When weights are divided by their sum in a call without the argument `renormalize`."),
        rule_of("group_score", GroupScore::by_bias,
                "How a group is scored.\n"
                "`max`: by its highest key.\n"
                "`top_two`: by the sum of its two highest.\n"
                "`top_share`: by the sum of its `top_k / kept_groups` highest.\n"
                "`by_bias`: as `top_two` in a call with a `bias`, and otherwise as `max`.",
                probed),
        rule_of("scaled_by", ScaledBy::router,
                "Who applies `scale`. With `engine`, the layer's output is scaled later, so routed weights "
                "are unscaled and a shared weight is divided by `scale`.",
                probed),
        rule_of("shared_weight", SharedWeight::one,
                "A shared expert's weight before any scale: 1, or the sum of the token's unscaled routed "
                "weights.",
                probed),
        rule_of("ties", ExpertTies::any,
                "Which of the experts with the same logit and bias come first. Of several tied groups, any "
                "may stay.",
                probed)
            .strongest_first(),
        rule_of("slot_order", SlotOrder::any, "Whether a token's experts are sorted by key.", probed)
            .strongest_first(),
        rule_of("ranks", RanksBy::scores,
                "What a call without a `bias` compares. With `logits`, the keys are the logits and are "
                "compared exactly.")
            .strongest_first(),
        rule_of("working_dtype", Accumulator::float32,
                "The dtype in which scores, keys and weights are held between steps.", probed)
            .strongest_first(),
        rule_of("weight_dtype", Accumulator::float32,
                "The dtype to which the weights are rounded. The choice of experts is still made in the "
                "working dtype.",
                probed)
            .strongest_first(),
        rule_of("score_error", ScoreError::absolute,
                "With `absolute`, a small score may lose its digits, to a sigmoid made from `tanh` or to a "
                "bias that is added and subtracted again.",
                probed)
            .strongest_first(),
        rule_of("underflow_weights", UndefinedWeights::finite,
                "What renormalised weights hold when every chosen score may round to 0.", probed)
            .strongest_first(),
        rule_of("non_finite", NonFiniteLogits::never,
                "Which logits occur that are not finite.\n"
                "`masks`: -inf, with at least one finite logit in each row.\n"
                "`any`: also NaN, +inf and whole rows of -inf.")
            .strongest_first(),
        rule_of("masked_keys", MaskedKeys::bias,
                "The key of an expert whose logit is -inf, in a call with a `bias`. With `any` it may be "
                "below the bias, as in a router that ranks such experts last.",
                probed)
            .strongest_first(),
        rule_of("nan_weights", UndefinedWeights::unspecified,
                "What the weights hold in a row with NaN, +inf or no finite logit. Such a row may get any "
                "routed experts.",
                probed)
            .strongest_first(),
        rule_of("padding_rows", RoutedPadding::masked,
                "What the padding rows of the outputs hold.\n"
                "`masked`: the id -1, in the shared columns too.\n"
                "`zero`: the id -1 and the weight 0.",
                probed)
            .strongest_first(),
        rule_of("padding_values", PaddingValues::any, "Whether padding may hold NaN and infinities.")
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
    const Rows real{r.real_row_count(), r.real_row_count()};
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
    const auto expand_alone = [&](int64_t token, Call& call) {
      Recipe single = r;
      single.tokens = least_size(contract.limit("tokens"));
      single.logits = {.values = std::vector(single.tokens, logits_of(token))};
      single.real_rows.reset();
      expand(single, contract, call);
    };
    return check_rows_alone({.real_rows = r.real_row_count(),
                             .has_result = [&](int64_t token) { return has_scores(logits_of(token)); },
                             .expand = [&](Call& call) { expand(r, contract, call); },
                             .expand_alone = expand_alone,
                             .results = rows_of({"expert_ids", "weights"})},
                            launcher, features);
  }

  static std::optional<int64_t> padded_height(const Recipe& r, const Contract& contract) {
    const bool on_device =
        contract.passes("real_tokens", r.real_rows.has_value()) && !contract.takes_scalar("real_tokens");
    return on_device ? std::optional(r.tokens) : std::nullopt;
  }

  static Recipe at_step(Recipe r, const Step& step, const Contract& /*contract*/) {
    if (step.real_rows) r.real_rows = step.real_rows;
    if (step.data == 0) return r;
    const auto variation = static_cast<uint64_t>(step.data);
    // Another seed would give rows that may not be clear, so the tokens only trade the rows that were picked.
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
    if (r.real_row_count() == r.tokens || r.padding == GarbageValues::zero) return std::nullopt;
    r.padding = GarbageValues::zero;
    return r;
  }
};

}  // namespace
}  // namespace warpsift::dispatcher

namespace warpsift::ops {
Op dispatcher_route() { return make_op<dispatcher::Route>(); }
}  // namespace warpsift::ops
