// sampler.verify: speculative decoding's test of draft tokens, and the draw that follows it.
#include "harness/op.hpp"
#include "generators/noise.hpp"
#include "generators/sampler/common/draw_follow_ups.hpp"
#include "harness/ops/sampler/common/arguments.hpp"
#include "harness/ops/sampler/common/coverage_goals.hpp"
#include "harness/ops/sampler/common/follow_up.hpp"
#include "harness/ops/sampler/common/spec.hpp"
#include "harness/ops/sampler/verify/arguments.hpp"
#include "harness/ops/sampler/verify/judge.hpp"
#include "harness/run/alone.hpp"
#include "reference/sampler/common/weights.hpp"
#include "reference/sampler/verify/reference.hpp"

namespace warpsift::sampler {
namespace {

std::vector<ArgumentSpec> arguments() {
  constexpr bool optional = true;
  constexpr bool scalar = true;
  constexpr Role in = Role::input;
  return {
      {"target_probs", in, !optional, "dtype [rows, drafts + 1, vocab]",
       "The target model's probabilities, p. Each distribution sums to 1 but for rounding."},
      {"draft_tokens", in, !optional, "index [rows, drafts]",
       "The proposed tokens. Each has a draft probability of at least 2^-126, or is -1 under the rule "
       "`early_stop`."},
      {"draft_probs", in, optional, "dtype [rows, drafts, vocab]",
       "The probabilities that the drafts were drawn from, q. When off, all the mass is on the draft token."},
      {"greedy", in, optional, "int32 [rows]", "1 for a row that takes the argmax of p, and otherwise 0."},
      {"bonus_tokens", in, optional, "index [rows]",
       "The bonus token, drawn beforehand. Greedy rows use it too."},
      {"accept_uniforms", in, optional, "float32 [rows, drafts]",
       "The random number u that tests each draft."},
      {"draw_uniforms", in, optional, "float32 [rows]",
       "Draws the last token, which is the first whose running sum, by rising id, passes this share of the "
       "total."},
      {"request_ids", in, optional, "index [rows]",
       "Each row's request slot, which no other row shares. `greedy` and `seeds` are then listed by slot, "
       "and all else by row."},
      {"seeds", in, optional, "int64 [rows]",
       "One seed for each request, for a target that makes its own uniforms."},
      {"positions", in, optional, "int64 [rows]",
       "The first draft's place in its request's random stream, from 0 to under 2^24."},
      {"seed", in, optional, "int64 [1]",
       "The seed of the whole batch, for a target that makes its own uniforms.", scalar},
      {"offset", in, optional, "int64 [1]", "The batch's place in the random stream, a multiple of 4.",
       scalar},
      {"tokens", Role::output, !optional, "index [rows, drafts + 1]",
       "The accepted drafts, then one more token, then -1."},
      {"accepted", Role::output, optional, "index [rows]", "How many drafts the row emitted."},
      {"own_drafts", Role::output, optional, "index [rows, drafts]",
       "The drafts, for a target that draws them from `draft_probs` itself and so gets no `draft_tokens`."}};
}

std::vector<RuleSpec> rules() {
  constexpr bool probed = true;
  RuleSpec greedy =
      rule_of("greedy", Greedy::any_argmax, "Which of several tied maxima a greedy row takes.", probed)
          .ranked({{"first_argmax", "any_argmax"}});
  std::erase(greedy.values, name_of(Greedy::tie_rule));
  RuleSpec non_finite = rule_of("non_finite", NonFinite::never,
                                "Whether some distributions hold NaN or have no mass.\n"
                                "`tolerated`: that row's result must be written but may be anything, and "
                                "other rows must be right.\n"
                                "`valid_token`: that row is still right up to that position, and after it "
                                "holds valid tokens and then -1.")
                            .strongest_last();
  std::erase(non_finite.values, name_of(NonFinite::masks));
  return {rule_of("accept_edge", Edge::either,
                  "Whether a draft with p = u q is accepted (`reach`), rejected (`exceed`) or either. A "
                  "token with p = 0 is never accepted.",
                  probed)
              .weakest("either"),
          rule_of("draw_edge", Edge::either,
                  "Whether a running sum that equals its goal stops the draw (`reach`), does not (`exceed`) "
                  "or may. A token without weight is never drawn.",
                  probed)
              .weakest("either"),
          rule_of("empty_residual", EmptyResidual::valid_token,
                  "What replaces a draft if rounding rejects it and leaves no residual: a token with p > 0 "
                  "(`target`), or any token (`valid_token`).",
                  probed)
              .strongest_first(),
          greedy,
          rule_of("early_stop", EarlyStop::never,
                  "Whether a chain may end early, in drafts of -1.\n"
                  "`bonus`: the first -1 is replaced by a bonus token from p at that position.\n"
                  "`rejection`: the first -1 counts as rejected, and is replaced from the residual.")
              .weakest("never"),
          rule_of("uniforms", UniformRange::below_one,
                  "Whether the uniforms lie in [0, 1) (`below_one`), (0, 1] (`above_zero`) or (0, 1) "
                  "(`open`). None lies between 0 and 2^-24.")
              .weakest("open"),
          rule_of("randomness", Randomness::independent,
                  "Whether the uniforms that the target makes itself are independent, as the `distribution` "
                  "check needs.")
              .strongest_first(),
          non_finite,
          rule_of("empty_batch", Permission::never, "Whether `rows` may be 0.").strongest_last(),
          padding_requests_rule(),
          rule_of("summation", Summation::tiled,
                  "How many additions a term passes through: at most 32 (`tree`), 32 + vocab / 256 (`tiled`) "
                  "or vocab (`serial`).")
              .strongest_first()};
}

bool has_distributions(const Speculation& recipe) {
  bool all = true;
  Speculation::each_row(
      recipe, [&](const Row& row) { all = all && has_distribution(values_of(recipe.frame(), row), true); });
  return all;
}

/// The smallest batch that the contract allows, filled with one request.
Speculation request_alone(Speculation recipe, const Contract& contract, int64_t row) {
  recipe.requests = {Request(recipe.request_at(row))};
  recipe.height = least_size(contract.limit("rows"));
  recipe.request_ids = {.dtype = recipe.request_ids.dtype};
  recipe.real_rows.reset();
  return recipe;
}

bool leaves_all_to_chance(const Contract& contract) {
  return !contract.takes("greedy") && !contract.takes("seeds") &&
         !(contract.takes("accept_uniforms") && contract.takes("draw_uniforms"));
}

/// A row is compared if it is greedy, or has its own seed or both its uniforms. A seed for the batch may give
/// each place other numbers.
BatchOfRows batch_of_requests(const Speculation& recipe, const Contract& contract) {
  const bool has_uniforms = contract.passes("accept_uniforms", recipe.uniforms) &&
                            contract.passes("draw_uniforms", recipe.uniforms) &&
                            !draws_own_drafts(recipe, contract);
  return {.real_rows = recipe.real_row_count(),
          .carried = {"positions"},
          .has_result =
              [&, has_uniforms](int64_t row) {
                return (has_uniforms || contract.takes("seeds") || recipe.request_at(row).greedy) &&
                       has_distributions(request_alone(recipe, contract, row));
              },
          .expand = [&](Call& call) { expand_speculation(recipe, contract, call); },
          .expand_alone =
              [&](int64_t row, Call& call) {
                expand_speculation(request_alone(recipe, contract, row), contract, call);
                if (call.has("seeds"))
                  call.before("seeds").set_integer(
                      {0}, recipe.request_at(row).request_seed.value_or(seed_of_request(recipe.seed, row)));
              },
          .results = rows_of({"tokens", "accepted"})};
}

struct Verify {
  using Recipe = Speculation;

  static OpSpec spec() {
    return {.name = "sampler.verify",
            .summary = "Accepts the drafts of speculative decoding, then draws a replacement or bonus token",
            .arguments = arguments(),
            .dtypes = {DType::float32, DType::float16, DType::bfloat16},
            .layouts = {"row_stride", "offset"},
            .sizes = {"rows", "vocab", "drafts"},
            .height = "rows",
            .rules = rules(),
            .unchecked = {{"batch_invariant",
                           "its tokens are left to chance without the argument greedy or seeds, or both "
                           "accept_uniforms and draw_uniforms",
                           leaves_all_to_chance}},
            .spell_out = spell_out_rows};
  }

  static constexpr auto draw = draw_speculation;
  static constexpr auto close_look = draw_close_look_at_drafts;
  static constexpr auto coverage_goals = verify_coverage_goals;
  static constexpr auto outside = outside_speculation;
  static constexpr auto outside_form = outside_speculation_form;
  static constexpr auto shrink = shrink_speculation;
  static constexpr auto expand = expand_speculation;
  static constexpr auto judge = judge_verify;

  static Verdict follow_up(const Speculation& recipe, const Contract& contract, Launcher& launcher,
                           Features& features) {
    if (recipe.alone && contract.batch_invariant) {
      if (Verdict verdict = check_rows_alone(batch_of_requests(recipe, contract), launcher, features);
          verdict.failure)
        return verdict;
    }
    if (recipe.trials == 0) return Verdict::pass();
    features.note("trials");
    if (draws_own_drafts(recipe, contract)) features.note_count("trials of own drafts", recipe.trials);
    return check_trials(recipe, contract, launcher);
  }

  static Traits traits(const Speculation& recipe, const Contract& contract) {
    return traits_where(
        {{name_of(recipe.dtype), recipe.dtype != plainest_dtype(contract.dtypes)},
         {"int64", recipe.draft_tokens_dtype == DType::int64 || recipe.tokens_dtype == DType::int64 ||
                       recipe.request_ids.dtype == DType::int64},
         {"request_ids", !recipe.request_ids.is_identity()},
         {"padded", recipe.real_row_count() < recipe.height},
         {"own_drafts", recipe.own_drafts},
         {"strided", recipe.target_placement != Placement{} || recipe.draft_placement != Placement{}},
         {"empty", recipe.height == 0},
         {"greedy", recipe.has_greedy()},
         {"early_stop", recipe.stops_early()},
         {"no_distribution", !has_distributions(recipe)}});
  }

  static std::optional<int64_t> padded_height(const Speculation& recipe, const Contract& contract) {
    const bool padded = pads_with_request_ids(contract) &&
                        passes_request_ids(recipe.request_ids, recipe.real_rows.has_value(), contract);
    return padded ? std::optional(recipe.height) : std::nullopt;
  }

  /// Draft tokens must stay with their distributions, so other data only rotates the requests and renews the
  /// random numbers.
  static Speculation at_step(const Speculation& recipe, const Step& step, const Contract& contract) {
    Speculation changed = recipe;
    if (step.real_rows && padded_height(recipe, contract))
      changed.real_rows = std::clamp<int64_t>(*step.real_rows, 0, recipe.height);
    if (step.data == 0 || recipe.requests.empty()) return changed;
    SeededChoices choices(static_cast<uint64_t>(step.data));
    const auto uniform = [&] { return static_cast<float>(choices.between(1, 1023)) / 1024; };
    std::ranges::rotate(changed.requests,
                        changed.requests.begin() + choices.between(0, std::ssize(recipe.requests) - 1));
    for (Request& request : changed.requests) {
      request.uniform = uniform();
      for (Draft& draft : request.drafts) draft.uniform = uniform();
    }
    if (!contract.takes_scalar("seed")) changed.seed = noise64(recipe.seed, choices.seed()) >> 1;
    if (recipe.request_ids.order != 0) changed.request_ids.order = 1 + choices.seed();
    return changed;
  }
};

}  // namespace
}  // namespace warpsift::sampler

namespace warpsift::ops {

Op sampler_verify() { return make_op<sampler::Verify>(); }

}  // namespace warpsift::ops
