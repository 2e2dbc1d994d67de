// sampler.verify: speculative decoding's test of draft tokens, and the draw that follows it.
#include <cstring>

#include "generators/noise.hpp"
#include "harness/op.hpp"
#include "harness/ops/sampler/judge_verify.hpp"
#include "reference/sampler/speculation.hpp"
#include "reference/sampler/weights.hpp"

namespace warpsift::sampler {
namespace {

std::vector<ArgumentSpec> arguments() {
  constexpr bool optional = true;
  constexpr bool scalar = true;
  constexpr Role in = Role::input;
  return {
      {"target_probs", in, !optional, "dtype [rows, drafts + 1, vocab]", "The target model's probabilities"},
      {"draft_tokens", in, !optional, "index [rows, drafts]", "The proposed tokens"},
      {"draft_probs", in, optional, "dtype [rows, drafts, vocab]", "What they were drawn from"},
      {"greedy", in, optional, "int32 [rows]", "1 for a row that takes the target's argmax"},
      {"bonus_tokens", in, optional, "index [rows]", "The token after the last draft, drawn beforehand"},
      {"accept_uniforms", in, optional, "float32 [rows, drafts]", "Tests each draft"},
      {"draw_uniforms", in, optional, "float32 [rows]", "Draws the last token from the running sum"},
      {"seed", in, optional, "int64 [1]", "The batch's seed", scalar},
      {"offset", in, optional, "int64 [1]", "The place in the random stream", scalar},
      {"tokens", Role::output, !optional, "index [rows, drafts + 1]",
       "Accepted drafts, one more token, then -1"},
      {"accepted", Role::output, optional, "index [rows]", "How many drafts were accepted"}};
}

std::vector<RuleSpec> rules() {
  constexpr bool probed = true;
  RuleSpec greedy = rule_of("greedy", Greedy::any_argmax, "Which maximum a greedy row takes", probed);
  std::erase(greedy.values, name_of(Greedy::tie_rule));
  RuleSpec non_finite = rule_of("non_finite", NonFinite::never, "Whether rows without a distribution occur");
  std::erase(non_finite.values, name_of(NonFinite::masks));
  return {
      rule_of("accept_edge", Edge::either, "Whether p must reach u q or exceed it", probed),
      rule_of("draw_edge", Edge::either, "Whether the running sum must reach its goal or exceed it", probed),
      rule_of("empty_residual", EmptyResidual::valid_token, "What replaces a draft if nothing is left",
              probed),
      greedy,
      rule_of("early_stop", EarlyStop::never, "What a draft token of -1 leads to"),
      rule_of("uniforms", UniformRange::below_one, "Which ends of 0..1 the uniforms take"),
      non_finite,
      rule_of("empty_batch", Permission::never, "Whether rows may be 0"),
      rule_of("summation", Summation::tiled, "How many additions a term passes through")};
}

/// `row_of(request, position)` gives each distribution.
template <class RowOf>
void add_probs(const Speculation& recipe, const Contract& contract, Call& call, std::string_view name,
               int64_t positions, const Placement& placement, RowOf row_of) {
  const int64_t stride = recipe.vocab + placement.row_gap;
  const Layout layout{recipe.dtype,
                      {recipe.height, positions, recipe.vocab},
                      {positions * stride, stride, 1},
                      placement.offset};
  const Tensor probs = contract.in_place ? call.in_out(name, layout) : call.input(name, layout);
  const int64_t entries = std::ssize(recipe.requests);
  Recipe frame = recipe.frame();
  std::vector<float> values(recipe.vocab);
  for (int64_t row = 0; row < recipe.height; ++row) {
    for (int64_t position = 0; position < positions; ++position) {
      if (row >= entries) {
        std::memcpy(probs.address({row, position}), probs.address({row % entries, position}),
                    recipe.vocab * size_of(recipe.dtype));
        continue;
      }
      frame.rows = {row_of(recipe.requests[row], position)};
      expand_row(frame, 0, values);
      probs.write({row, position}, values);
    }
  }
}

/// The arguments that hold a number for each request or each draft.
void add_lists(const Speculation& recipe, const Contract& contract, Call& call) {
  const auto per_request = [&](std::string_view name, DType dtype, auto member) {
    const Tensor list = call.input(name, Layout::dense(dtype, {recipe.height}));
    for (int64_t row = 0; row < recipe.height; ++row)
      list.set_number({row}, static_cast<double>(recipe.request_at(row).*member));
  };
  const auto per_draft = [&](std::string_view name, DType dtype, auto member) {
    const Tensor list = call.input(name, Layout::dense(dtype, {recipe.height, recipe.drafts}));
    for (int64_t row = 0; row < recipe.height; ++row) {
      for (int64_t i = 0; i < recipe.drafts; ++i)
        list.set_number({row, i}, static_cast<double>(recipe.request_at(row).drafts[i].*member));
    }
  };
  const DType index = plainest(contract.index_dtypes, recipe.draft_tokens_dtype);
  per_draft("draft_tokens", index, &Draft::token);
  if (contract.passes("greedy", recipe.has_greedy())) per_request("greedy", DType::int32, &Request::greedy);
  if (contract.passes("bonus_tokens", recipe.bonus_tokens))
    per_request("bonus_tokens", index, &Request::bonus_token);
  if (contract.passes("accept_uniforms", recipe.uniforms))
    per_draft("accept_uniforms", DType::float32, &Draft::uniform);
  if (contract.passes("draw_uniforms", recipe.uniforms))
    per_request("draw_uniforms", DType::float32, &Request::uniform);
}

struct Verify {
  using Recipe = Speculation;

  static OpSpec spec() {
    return {.name = "sampler.verify",
            .summary = "Speculative decoding: accepts drafts, then draws the replacement or bonus token",
            .arguments = arguments(),
            .dtypes = {DType::float32, DType::float16, DType::bfloat16},
            .layouts = {"row_stride", "offset"},
            .sizes = {"rows", "vocab", "drafts"},
            .rules = rules()};
  }

  static constexpr auto draw = draw_speculation;
  static constexpr auto outside = outside_speculation;
  static constexpr auto shrink = shrink_speculation;
  static constexpr auto judge = judge_verify;

  static void expand(const Speculation& recipe, const Contract& contract, Call& call) {
    add_probs(recipe, contract, call, "target_probs", recipe.drafts + 1, recipe.target_placement,
              [&](const Request& request, int64_t i) {
                return i < recipe.drafts ? request.drafts[i].target : request.bonus;
              });
    if (contract.passes("draft_probs", recipe.has_draft_probs())) {
      add_probs(recipe, contract, call, "draft_probs", recipe.drafts, recipe.draft_placement,
                [](const Request& request, int64_t i) { return request.drafts[i].proposal(); });
    }
    add_lists(recipe, contract, call);
    for (const auto& [name, value] :
         {std::pair{"seed", static_cast<int64_t>(recipe.seed)}, {"offset", recipe.offset}}) {
      if (!contract.takes(name)) continue;
      if (contract.takes_scalar(name)) {
        call.integer(name, value);
      } else {
        call.input(name, Layout::dense(DType::int64, {1})).set_integer({0}, value);
      }
    }
    const DType index = plainest(contract.index_dtypes, recipe.tokens_dtype);
    call.output("tokens", Layout::dense(index, {recipe.height, recipe.drafts + 1}));
    if (contract.takes("accepted")) call.output("accepted", Layout::dense(index, {recipe.height}));
  }

  static Traits traits(const Speculation& recipe, const Contract& contract) {
    bool broken = false;
    Speculation::each_row(recipe, [&](const Row& row) {
      broken = broken || !has_distribution(values_of(recipe.frame(), row), true);
    });
    Traits traits;
    for (const auto& [trait, present] :
         {std::pair{name_of(recipe.dtype), recipe.dtype != plainest(contract.dtypes, DType::float32)},
          {"int64", recipe.draft_tokens_dtype == DType::int64 || recipe.tokens_dtype == DType::int64},
          {"strided", recipe.target_placement != Placement{} || recipe.draft_placement != Placement{}},
          {"empty", recipe.height == 0},
          {"greedy", recipe.has_greedy()},
          {"early_stop", recipe.stops_early()},
          {"no_distribution", broken}}) {
      if (present) traits.emplace(trait);
    }
    return traits;
  }

  static std::optional<int64_t> padded_height(const Speculation&, const Contract&) { return std::nullopt; }
  static std::optional<Speculation> with_quiet_padding(const Speculation&) { return std::nullopt; }

  /// Draft tokens suit their distributions, so those only change rows; the random numbers are new.
  static Speculation at_step(const Speculation& recipe, const Step& step, const Contract& contract) {
    Speculation changed = recipe;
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
    return changed;
  }
};

}  // namespace
}  // namespace warpsift::sampler

namespace warpsift::ops {

Op sampler_verify() { return make_op<sampler::Verify>(); }

}  // namespace warpsift::ops
