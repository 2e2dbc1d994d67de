#include "harness/ops/sampler/common/spec.hpp"

#include "generators/sampler/common/draw_follow_ups.hpp"
#include "generators/sampler/common/input_rules.hpp"

namespace warpsift::sampler {
namespace {

constexpr bool probed = true;

std::vector<ArgumentSpec> arguments_of(Verb verb) {
  constexpr bool optional = true;
  constexpr bool scalar = true;
  constexpr Role in = Role::input;
  std::vector<ArgumentSpec> arguments{
      {"logits", in, !optional, "dtype [rows, vocab]",
       "The scores. Under `in_place` the target may overwrite them, but it must still fill its outputs."},
      {"probs", in, optional, "dtype [rows, vocab]",
       "Probabilities. A contract that lists this argument gets it in place of `logits`."},
      {"temperature", in, optional, "float32 [rows]",
       "Divides the logits, and lies from 0.001 to 100. It is 1 when off, and always 1 with `probs`.",
       scalar},
      {"top_k", in, optional, "index [rows]",
       "Keeps the k largest values. The rule `top_k_off` gives its value when off.", scalar},
      {"top_p", in, optional, "float32 [rows]",
       "Keeps the largest values until their mass is p. The rule `top_p_off` gives its value when off.",
       scalar},
      {"min_p", in, optional, "float32 [rows]",
       "Keeps the probabilities that are at least `min_p` times the largest. It lies from 0 to 1, and is 0 "
       "when off.",
       scalar},
      {"real_rows", in, optional, "int32 [1]",
       "Rows from this one on are padding, and hold garbage in every per-row input. It is `rows` when off."},
      {"request_ids", in, optional, "index [rows]",
       "The request slot that holds each row's settings and seed. It is 0, 1, 2, ... when off."}};
  if (verb == Verb::filter) {
    arguments.push_back({"out", Role::output, !optional, "dtype [rows, vocab]",
                         "The filtered rows, in the form that the rules `output` and `output_dtype` give."});
    return arguments;
  }
  arguments.insert(
      arguments.end(),
      {{"seeds", in, optional, "int64 [draws]", "One seed for each draw. None is negative."},
       {"seed", in, optional, "int64 [1]", "The seed of the whole batch, which is not negative.", scalar},
       {"offset", in, optional, "int64 [1]",
        "The batch's place in the random stream, a multiple of 4 that is not negative.", scalar},
       {"positions", in, optional, "int64 [draws]",
        "Each draw's place in its request's random stream, from 0 to under 2^24. No two in a batch are "
        "equal."},
       {"uniforms", in, optional, "float32 [draws]", "One random number for each draw, from 0 to under 1."},
       {"indices", in, optional, "index [draws]",
        "The input row of each draw. Rows may repeat or be skipped. It is 0, 1, 2, ... when off."},
       {"tokens", Role::output, !optional, "index [draws]", "The token that was drawn."},
       {"log_probs", Role::output, optional, "float32 [draws, vocab]",
        "The logarithms of the distribution that was drawn from, with -inf for a dropped token."},
       {"raw_log_probs", Role::output, optional, "float32 [draws, vocab]",
        "The log-softmax of the input row, before the temperature and the filters."}});
  return arguments;
}

std::vector<RuleSpec> rules_on_survivors(Verb verb) {
  std::vector<RuleSpec> rules{
      rule_of("top_k_ties", TopKTies::unspecified,
              "Which of the values tied at the top-k cut stay.\n"
              "`lowest_index`: exactly k stay, and the lowest indices win.\n"
              "`any_k`: exactly k stay, and any of the tied may win.\n"
              "`keep_all`: every value that equals the k-th stays.\n"
              "`unspecified`: at least k stay, and none below the k-th.",
              probed)
          .weakest("unspecified")
          .ranked({{"lowest_index", "any_k"}}),
      rule_of("greedy", Greedy::tie_rule,
              "What a greedy row (k = 1 or T = 0) keeps.\n"
              "`first_argmax`: only its first maximum, so its log-probs are one-hot.\n"
              "`any_argmax`: exactly one maximum.\n"
              "`tie_rule`: what `top_k_ties` says for k = 1.",
              probed)
          .ranked({{"first_argmax", "any_argmax"}})
          .ranked({{"first_argmax", "tie_rule"}, "top_k_ties", {"lowest_index", "any_k", "unspecified"}})
          .ranked({{"any_argmax", "tie_rule"}, "top_k_ties", {"any_k", "unspecified"}}),
      rule_of("top_p_edge", TopPEdge::either,
              "Whether a token stays if the mass ahead of it is exactly p.\n"
              "`reach`: it goes.\n"
              "`exceed`: it stays.\n"
              "`either`: it may stay or go.",
              probed)
          .weakest("either"),
      rule_of("top_p_ties", TopPTies::unspecified,
              "Which of the values tied at the top-p cut stay.\n"
              "`lowest_index`: the cut may split a tie, and the lowest indices win.\n"
              "`any_order`: the cut may split a tie, and any of the tied may win.\n"
              "`keep_all`: a tie stays whole if its first token stays.\n"
              "`unspecified`: anything from the split tie to the whole one.",
              probed)
          .weakest("unspecified")
          .ranked({{"lowest_index", "any_order"}}),
      rule_of("filter_order", FilterOrder::top_k_first,
              "Which tokens top-p measures the mass of.\n"
              "`top_k_first`: the survivors of top-k, and min-p comes last.\n"
              "`joint`: the whole row, which equals applying top-p first.\n"
              "`min_p_first`: the survivors of min-p and top-k.",
              probed),
      rule_of("top_p_mass", TopPMass::either,
              "What p is compared with when the input is `probs`.\n"
              "`relative`: the mass as a fraction of the row's sum.\n"
              "`absolute`: the values as given, unless an earlier filter renormalised them.\n"
              "`either`: anything between the two.")
          .weakest("either"),
      rule_of("top_p_one", TopPOne::rounded,
              "What p = 1 does.\n"
              "`keeps_all`: it drops nothing.\n"
              "`rounded`: it may drop a tail whose mass is within the rounding bound.",
              probed)
          .strongest_first(),
      rule_of("signed_zeros", SignedZeros::equal,
              "Whether +0 and -0 must tie (`equal`), or +0 may also rank higher (`either`).", probed)
          .strongest_first()};
  // A drawn token shows that it was kept, and not what else was.
  for (RuleSpec& rule : rules) rule.shown_by = verb == Verb::sample ? "log_probs" : "";
  return rules;
}

std::vector<RuleSpec> rules_on_outputs(Verb verb) {
  RuleSpec padding =
      rule_of(
          "padding", Padding::unspecified,
          "What the padding rows of the outputs hold.\n"
          "`untouched`: they are not written.\n"
          "`minus_one` (only `sampler.sample`): their tokens are -1, and their log-probs may be anything.\n"
          "`valid_token` (only `sampler.sample`): the same, but their tokens are in the vocabulary.\n"
          "`unspecified`: anything.",
          probed)
          .weakest("unspecified");
  if (verb == Verb::sample) {
    return {padding, rule_of("randomness", Randomness::independent,
                             "Whether draws with different rows, seeds or offsets are independent, as the "
                             "`distribution` check needs.")
                         .strongest_first()};
  }
  padding.values = {name_of(Padding::untouched), name_of(Padding::unspecified)};
  return {rule_of("output", FilterOutput::masked,
                  "What `out` holds.\n"
                  "`masked`: kept values are divided by the temperature unless it is 0. Dropped logits are "
                  "-inf, and dropped `probs` are 0.\n"
                  "`probabilities`: kept values become probabilities that sum to 1, and dropped ones are 0."),
          {"output_dtype", {"input", "float32"}, "input", "The dtype of `out`.", !probed},
          padding};
}

std::vector<RuleSpec> rules_on_inputs(Verb verb) {
  std::vector<RuleSpec> rules{
      rule_of("top_k_off", TopKOff::vocab,
              "The value of `top_k` in a row that does not use it. With `never`, every row uses it unless "
              "the argument is left out.")
          .weakest("never"),
      rule_of("top_k_range", TopKRange::up_to_vocab,
              "How large k gets in a row that uses it. A k of `vocab` or more keeps everything.")
          .strongest_last(),
      rule_of("top_p_off", TopPOff::one, "The value of `top_p` in a row that does not use it."),
      rule_of(
          "zero_top_p", ZeroTopP::never,
          "Whether p = 0 occurs as a filter. It keeps one maximum, and `top_p_ties` decides about its ties.")
          .strongest_last(),
      rule_of("zero_temperature", ZeroTemperature::never, "Whether T = 0 occurs. It makes the row greedy.")
          .strongest_last(),
      rule_of("top_k_with_top_p", Permission::allowed, "Whether one row may use both top-k and top-p.")
          .strongest_last(),
      rule_of("logit_range", LogitRange::full,
              "Whether finite logits take any value (`full`) or stay within 16,384 of 0 (`moderate`). A "
              "row's maximum divided by T never overflows.")
          .strongest_first(),
      rule_of("probs_sum", ProbsSum::one,
              "Whether a row of `probs` sums to 1 but for rounding (`one`), or to anything from 1/4 to 4 "
              "(`any`).")
          .strongest_last(),
      rule_of("empty_batch", Permission::never, "Whether `rows` may be 0.").strongest_last(),
      padding_requests_rule(),
      rule_of("non_finite", NonFinite::masks,
              "Which inputs occur that are not finite.\n"
              "`masks`: logits may be -inf, but not in a whole row.\n"
              "`tolerated`: a row may also hold NaN or +inf, or have no mass. Its results must be written "
              "but may be anything, and other rows must be right.\n"
              "`valid_token` (only `sampler.sample`): the same, and such a row's token is in the vocabulary.")
          .strongest_last()};
  if (verb == Verb::filter) {
    std::erase(rules.back().values, name_of(NonFinite::valid_token));
  } else {
    rules.push_back(rule_of("settings_per", SettingsPer::draw,
                            "Whether, in a call with `indices`, the temperature and the filters have an "
                            "entry for each draw or for each input row."));
  }
  return rules;
}

std::vector<RuleSpec> rules_on_arithmetic() {
  return {
      RuleSpec{"working_dtype",
               {"float32", "input"},
               "float32",
               "The dtype in which scaled logits, probabilities and finished sums are held between steps.",
               !probed}
          .strongest_first(),
      RuleSpec{"accumulator",
               {"float64", "float32", "input"},
               "float32",
               "The dtype in which mass is added up.",
               !probed}
          .strongest_first(),
      rule_of("summation", Summation::tiled,
              "How many additions a term passes through: at most 32 (`tree`), 32 + vocab / 256 (`tiled`) or "
              "vocab (`serial`).")
          .strongest_first(),
      rule_of("exp_error", ExpError::unshifted,
              "How accurately a logit's weight is computed.\n"
              "`accurate`: as `expf((x - max) / T)`, to 2 ulp.\n"
              "`fast`: with `__expf`, whose error grows with its argument.\n"
              "`unshifted`: as `fast`, and x / T or a log-sum-exp may be rounded before the subtraction.")
          .strongest_first(),
      rule_of("top_k_ranks", Ranks::scaled,
              "Which values top-k compares. Dividing by T, or taking a softmax, can round distinct logits "
              "into a tie.")
          .strongest_first(),
      rule_of("top_p_ranks", Ranks::probability, "Which values top-p compares.").strongest_first(),
      rule_of("subnormals", Subnormals::flushed, "Whether float32 inputs below 2^-126 may be taken for 0.")
          .strongest_first()};
}

void spell_out_filters(Contract& contract) {
  if (contract.takes("probs")) std::erase(contract.arguments, "logits");
  spell_out_rows(contract);
}

}  // namespace

RuleSpec padding_requests_rule() {
  return rule_of("padding_requests", PaddingRequests::never,
                 "Whether the last rows may be padding that is marked by the request id -1.")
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
