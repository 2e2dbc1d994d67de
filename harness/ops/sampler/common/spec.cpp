#include "harness/ops/sampler/common/spec.hpp"

#include "generators/sampler/common/domain.hpp"
#include "generators/sampler/common/draw_follow_ups.hpp"

namespace warpsift::sampler {
namespace {

constexpr bool probed = true;

std::vector<ArgumentSpec> arguments_of(Verb verb) {
  constexpr bool optional = true;
  constexpr bool scalar = true;
  constexpr Role in = Role::input;
  std::vector<ArgumentSpec> arguments{
      {"logits", in, !optional, "dtype [rows, vocab]", "The scores"},
      {"probs", in, optional, "dtype [rows, vocab]", "Probabilities, in place of logits"},
      {"temperature", in, optional, "float32 [rows]", "Divides the logits", scalar},
      {"top_k", in, optional, "index [rows]", "Keeps the k largest", scalar},
      {"top_p", in, optional, "float32 [rows]", "Keeps the largest until their mass is p", scalar},
      {"min_p", in, optional, "float32 [rows]", "Keeps probabilities of at least min_p times the largest",
       scalar},
      {"real_rows", in, optional, "int32 [1]", "Rows from this one on are padding"},
      {"request_ids", in, optional, "index [rows]",
       "The slot at which each row's settings and seed are listed"}};
  if (verb == Verb::filter) {
    arguments.push_back({"out", Role::output, !optional, "dtype [rows, vocab]", "The filtered rows"});
    return arguments;
  }
  arguments.insert(
      arguments.end(),
      {{"seeds", in, optional, "int64 [draws]", "One seed per draw"},
       {"seed", in, optional, "int64 [1]", "The batch's seed", scalar},
       {"offset", in, optional, "int64 [1]", "The place in the random stream", scalar},
       {"positions", in, optional, "int64 [draws]", "Each draw's place in its request's random stream"},
       {"uniforms", in, optional, "float32 [draws]", "One random number per draw, from 0 to under 1"},
       {"indices", in, optional, "index [draws]", "The input row of each draw"},
       {"tokens", Role::output, !optional, "index [draws]", "The token drawn"},
       {"log_probs", Role::output, optional, "float32 [draws, vocab]",
        "Logarithms of the distribution drawn from"},
       {"raw_log_probs", Role::output, optional, "float32 [draws, vocab]",
        "The log-softmax of the input, before the temperature and the filters"}});
  return arguments;
}

std::vector<RuleSpec> rules_on_survivors(Verb verb) {
  std::vector<RuleSpec> rules{
      rule_of("top_k_ties", TopKTies::unspecified, "Which of the values tied at the top-k cut stay", probed)
          .weakest("unspecified")
          .ranked({{"lowest_index", "any_k"}}),
      rule_of("greedy", Greedy::tie_rule, "What a row with k = 1 or T = 0 keeps", probed)
          .ranked({{"first_argmax", "any_argmax"}})
          .ranked({{"first_argmax", "tie_rule"}, "top_k_ties", {"lowest_index", "any_k", "unspecified"}})
          .ranked({{"any_argmax", "tie_rule"}, "top_k_ties", {"any_k", "unspecified"}}),
      rule_of("top_p_edge", TopPEdge::either, "Whether the kept mass must reach p or exceed it", probed)
          .weakest("either"),
      rule_of("top_p_ties", TopPTies::unspecified, "Which of the values tied at the top-p cut stay", probed)
          .weakest("unspecified")
          .ranked({{"lowest_index", "any_order"}}),
      rule_of("filter_order", FilterOrder::top_k_first, "Whose survivors top-p measures mass among", probed),
      rule_of("top_p_mass", TopPMass::either, "Whether p is a fraction of the sum of probs")
          .weakest("either"),
      rule_of("top_p_one", TopPOne::rounded, "Whether p = 1 may lose a tail to rounding", probed)
          .strongest_first(),
      rule_of("signed_zeros", SignedZeros::equal, "Whether +0 and -0 tie", probed).strongest_first()};
  // A drawn token shows that it was kept, and not what else was.
  for (RuleSpec& rule : rules) rule.shown_by = verb == Verb::sample ? "log_probs" : "";
  return rules;
}

std::vector<RuleSpec> rules_on_outputs(Verb verb) {
  RuleSpec padding = rule_of("padding", Padding::unspecified, "What padding rows of the outputs hold", probed)
                         .weakest("unspecified");
  if (verb == Verb::sample) {
    return {
        padding,
        rule_of("randomness", Randomness::independent, "Whether draws are independent").strongest_first()};
  }
  padding.values = {name_of(Padding::untouched), name_of(Padding::unspecified)};
  return {rule_of("output", FilterOutput::masked, "What out holds"),
          {"output_dtype", {"input", "float32"}, "input", "The dtype of out", !probed},
          padding};
}

std::vector<RuleSpec> rules_on_inputs(Verb verb) {
  std::vector<RuleSpec> rules{
      rule_of("top_k_off", TopKOff::vocab, "The top_k of a row that does not use it").weakest("never"),
      rule_of("top_k_range", TopKRange::up_to_vocab, "How large k gets").strongest_last(),
      rule_of("top_p_off", TopPOff::one, "The top_p of a row that does not use it"),
      rule_of("zero_top_p", ZeroTopP::never, "Whether p = 0 occurs as a filter").strongest_last(),
      rule_of("zero_temperature", ZeroTemperature::never, "Whether T = 0 occurs").strongest_last(),
      rule_of("top_k_with_top_p", Permission::allowed, "Whether one row may use both").strongest_last(),
      rule_of("logit_range", LogitRange::full, "How large finite logits get").strongest_first(),
      rule_of("probs_sum", ProbsSum::one, "What a row of probs sums to").strongest_last(),
      rule_of("empty_batch", Permission::never, "Whether rows may be 0").strongest_last(),
      padding_requests_rule(),
      rule_of("non_finite", NonFinite::masks, "Which values occur that are not finite").strongest_last()};
  if (verb == Verb::filter) {
    std::erase(rules.back().values, name_of(NonFinite::valid_token));
  } else {
    rules.push_back(
        rule_of("settings_per", SettingsPer::draw, "With indices, what the settings are listed by"));
  }
  return rules;
}

std::vector<RuleSpec> rules_on_arithmetic() {
  return {
      RuleSpec{"working_dtype", {"float32", "input"}, "float32", "The dtype of values between steps", !probed}
          .strongest_first(),
      RuleSpec{"accumulator",
               {"float64", "float32", "input"},
               "float32",
               "The dtype in which mass is added up",
               !probed}
          .strongest_first(),
      rule_of("summation", Summation::tiled, "How many additions a term passes through").strongest_first(),
      rule_of("exp_error", ExpError::unshifted, "How accurately a logit is weighed").strongest_first(),
      rule_of("top_k_ranks", Ranks::scaled, "What top-k compares").strongest_first(),
      rule_of("top_p_ranks", Ranks::probability, "What top-p compares").strongest_first(),
      rule_of("subnormals", Subnormals::flushed, "Whether subnormal inputs may be taken for 0")
          .strongest_first()};
}

void spell_out_filters(Contract& contract) {
  if (contract.takes("probs")) std::erase(contract.arguments, "logits");
  spell_out_rows(contract);
}

}  // namespace

RuleSpec padding_requests_rule() {
  return rule_of("padding_requests", PaddingRequests::never, "Whether padding rows have the request id -1")
      .strongest_last();
}

void spell_out_rows(Contract& contract) {
  if (contract.rule<Permission>("empty_batch") == Permission::never) {
    Limit& rows = contract.limits["rows"];
    rows.min = std::max<int64_t>(rows.min, 1);
  }
  if (contract.rules.contains("randomness") && !draws_independently(contract))
    contract.rules["randomness"] = name_of(Randomness::unspecified);
}

OpSpec spec_of(Verb verb) {
  const bool samples = verb == Verb::sample;
  OpSpec spec{.name = samples ? "sampler.sample" : "sampler.filter",
              .summary = samples ? "Filters each row, then draws a token and gives the processed log-probs"
                                 : "Applies temperature, top-k, top-p and min-p to each row",
              .arguments = arguments_of(verb),
              .dtypes = {DType::float32, DType::float16, DType::bfloat16},
              .layouts = {"row_stride", "offset", "strided_output", "far"},
              .sizes = {"rows", "vocab", "top_k"},
              .height = "rows",
              .spell_out = spell_out_filters};
  if (samples) spec.sizes.emplace_back("draws");
  for (const auto& rules :
       {rules_on_survivors(verb), rules_on_outputs(verb), rules_on_inputs(verb), rules_on_arithmetic()}) {
    spec.rules.insert(spec.rules.end(), rules.begin(), rules.end());
  }
  return spec;
}

DType dtype_rule(const Contract& contract, std::string_view rule, const Recipe& recipe) {
  return value_named<DType>(contract.rule_text(rule)).value_or(recipe.dtype);
}

Rules rules_of(const Contract& contract, const Recipe& recipe) {
  return {.probs = recipe.input == Input::probs,
          .top_k_ties = contract.rule<TopKTies>("top_k_ties"),
          .greedy = contract.rule<Greedy>("greedy"),
          .top_p_edge = contract.rule<TopPEdge>("top_p_edge"),
          .top_p_ties = contract.rule<TopPTies>("top_p_ties"),
          .filter_order = contract.rule<FilterOrder>("filter_order"),
          .top_p_mass = contract.rule<TopPMass>("top_p_mass"),
          .top_p_one = contract.rule<TopPOne>("top_p_one"),
          .signed_zeros = contract.rule<SignedZeros>("signed_zeros"),
          .working_dtype = dtype_rule(contract, "working_dtype", recipe),
          .accumulator = dtype_rule(contract, "accumulator", recipe),
          .summation = contract.rule<Summation>("summation"),
          .exp_error = contract.rule<ExpError>("exp_error"),
          .top_k_ranks = contract.rule<Ranks>("top_k_ranks"),
          .top_p_ranks = contract.rule<Ranks>("top_p_ranks"),
          .subnormals = contract.rule<Subnormals>("subnormals")};
}

}  // namespace warpsift::sampler
