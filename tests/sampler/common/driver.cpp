#include "tests/sampler/common/driver.hpp"

#include <set>

#include "generators/noise.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift::sampler::test {

Driver::Driver(std::string_view name, std::string_view contract_json)
    : op(*find_op(name)), contract(default_contract(op.spec)) {
  Field::read(parse_json(contract_json, "contract"), "contract",
              [&](Field& field) { bind_contract(field, op.spec, contract); });
}

Driver::Driver(std::string_view name, Choices& choices, std::initializer_list<const char*> sizes)
    : Driver(name, "{}") {
  for (const RuleSpec& rule : op.spec.rules)
    contract.rules[std::string(rule.name)] = choices.pick(rule.values);
  for (const ArgumentSpec& argument : op.spec.arguments) {
    if (!argument.optional || choices.one_in(3)) continue;
    contract.arguments.emplace_back(argument.name);
    if (choices.one_in(2)) contract.omissible.emplace_back(argument.name);
    if (argument.may_be_scalar && choices.one_in(2)) contract.scalars.emplace_back(argument.name);
  }
  for (const std::string_view layout : op.spec.layouts) {
    if (choices.one_in(2)) contract.layouts.emplace_back(layout);
  }
  contract.dtypes = choices.one_in(4) ? std::vector{choices.pick(op.spec.dtypes)} : op.spec.dtypes;
  if (choices.one_in(2)) contract.index_dtypes = {DType::int64};
  if (choices.one_in(2)) contract.index_dtypes = {DType::int32, DType::int64};
  for (const char* size : sizes) {
    if (choices.one_in(4)) contract.limits[size] = {.min = 4, .max = 64, .multiple_of = 4};
  }
  contract.in_place = choices.one_in(2);
}

std::any Driver::recipe(std::string_view json) const {
  std::any value;
  Field::read(parse_json(json, "recipe"), "recipe", [&](Field& field) { op.bind(field, value); });
  return value;
}

std::any Driver::draw(uint64_t seed, int64_t elements) const {
  SeededChoices choices(seed);
  return op.draw(choices, {contract, elements});
}

std::string Driver::text(std::any recipe) const {
  return compact_text(Field::write([&](Field& field) { op.bind(field, recipe); }));
}

std::string Driver::error(std::string_view json) const {
  try {
    recipe(json);
    return "none";
  } catch (const InputError& error) {
    return error.what();
  }
}

std::string Driver::outside(const std::any& recipe) const {
  return op.outside(recipe, contract).value_or("inside");
}

uint64_t Driver::digest(const std::any& recipe) const {
  Call call;
  op.expand(recipe, contract, call);
  return call.digest();
}

std::string Driver::broken_rule(const std::any& recipe, const HostKernel& kernel) const {
  Call call;
  op.expand(recipe, contract, call);
  call.mirror();
  kernel(call);
  std::array<uint8_t, 256> counters{};
  Features features(counters);
  const Verdict verdict = op.judge(recipe, contract, call, features);
  return verdict.failure ? verdict.failure->rule : "none";
}

std::string Driver::repro(const HostKernel& kernel) const {
  std::any best;
  std::string rule = "none";
  for (uint64_t seed = 0; seed < 1000 && rule == "none"; ++seed) {
    best = draw(seed, 256);
    rule = broken_rule(best, kernel);
  }
  if (rule == "none") return rule;

  std::set<std::string> tried{text(best)};
  const auto still_fails = [&](const std::any& candidate) {
    try {
      if (!tried.insert(text(candidate)).second) return false;
    } catch (const InputError&) {
      return false;
    }
    if (op.outside(candidate, contract) || broken_rule(candidate, kernel) != rule) return false;
    best = candidate;
    return true;
  };
  for (std::string start; start != text(best);) {
    start = text(best);
    op.shrink(std::any(best), contract, still_fails);
  }
  return text(best);
}

}  // namespace warpsift::sampler::test
