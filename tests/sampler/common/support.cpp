#include "tests/sampler/common/support.hpp"

#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift::sampler::test {

const Op& op_of(Verb verb) { return *find_op(verb == Verb::filter ? "sampler.filter" : "sampler.sample"); }

Contract contract_from(Verb verb, std::string_view json) {
  const OpSpec& spec = op_of(verb).spec;
  Contract contract = default_contract(spec);
  Field::read(parse_json(json, "contract"), "contract",
              [&](Field& field) { bind_contract(field, spec, contract); });
  return contract;
}

Contract random_contract(Verb verb, Choices& choices) {
  const OpSpec& spec = op_of(verb).spec;
  Contract contract = default_contract(spec);
  for (const RuleSpec& rule : spec.rules) contract.rules[std::string(rule.name)] = choices.pick(rule.values);
  for (const ArgumentSpec& argument : spec.arguments) {
    const bool taken = argument.name == "probs" ? choices.one_in(3) : !choices.one_in(4);
    if (!argument.optional || !taken) continue;
    contract.arguments.emplace_back(argument.name);
    if (choices.one_in(2)) contract.omissible.emplace_back(argument.name);
    if (argument.may_be_scalar && choices.one_in(4)) contract.scalars.emplace_back(argument.name);
  }
  for (const std::string_view layout : spec.layouts) {
    if (choices.one_in(2)) contract.layouts.emplace_back(layout);
  }
  contract.dtypes = choices.one_in(4) ? std::vector{choices.pick(spec.dtypes)} : spec.dtypes;
  if (choices.one_in(2)) contract.index_dtypes = {DType::int64};
  if (choices.one_in(2)) contract.index_dtypes = {DType::int32, DType::int64};
  if (choices.one_in(4)) contract.limits["vocab"] = {.min = 8, .max = 2048, .multiple_of = 4};
  if (choices.one_in(4)) contract.limits["rows"] = {.min = 3, .max = 64};
  if (choices.one_in(4)) contract.limits["top_k"] = {.min = 2, .max = 16};
  if (choices.one_in(8)) contract.recompiles_on = {"vocab"};
  contract.in_place = choices.one_in(2);
  return contract;
}

Recipe recipe_from(Verb verb, std::string_view json) {
  std::any recipe;
  Field::read(parse_json(json, "recipe"), "recipe", [&](Field& field) { op_of(verb).bind(field, recipe); });
  return std::any_cast<Recipe>(recipe);
}

std::string text_of(const Recipe& recipe) { return compact_text(json_of(recipe)); }

std::string text_of(Verb verb, Contract contract) {
  return compact_text(Field::write([&](Field& field) { bind_contract(field, op_of(verb).spec, contract); }));
}

bool is_valid(const Recipe& recipe) {
  try {
    json_of(recipe);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

Verdict run(const Recipe& recipe, const Contract& contract, const std::function<void(const Call&)>& kernel) {
  Call call;
  op_of(recipe.verb).expand(recipe, contract, call);
  call.mirror();
  kernel(call);
  std::array<uint8_t, 256> counters{};
  Features features(counters);
  return op_of(recipe.verb).judge(recipe, contract, call, features);
}

}  // namespace warpsift::sampler::test
