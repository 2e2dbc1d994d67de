#include "model/op_spec.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/json.hpp"

namespace warpsift {
namespace {

using Names = std::vector<std::string_view>;

template <class Wanted>
Names argument_names(const OpSpec& op, Wanted wanted) {
  Names names;
  for (const ArgumentSpec& argument : op.arguments) {
    if (wanted(argument)) names.push_back(argument.name);
  }
  return names;
}

void bind_names(Field& field, std::string_view key, std::vector<std::string>& values, const Names& allowed) {
  field.setting(key, values);
  for (const std::string& value : values) field.check_choice(key, value, allowed);
}

void bind_dtypes(Field& field, std::string_view key, std::vector<DType>& values,
                 const std::vector<DType>& allowed) {
  Names names;
  for (const DType dtype : allowed) names.push_back(name_of(dtype));
  field.setting(key, values);
  field.check(!values.empty(), key, "must not be empty");
  for (const DType dtype : values) field.check_choice(key, name_of(dtype), names);
}

void refuse_unchecked(const Field& field, const OpSpec& op, const Contract& contract) {
  const Limit& elements = contract.limit("elements");
  field.check(elements.min <= 1 && elements.multiple_of == 1 && elements.values.empty(), "limits",
              "elements takes only a max; limit the op's own sizes to say more");
  for (const auto& [key, declared] : {std::pair{"arguments", !contract.arguments.empty()},
                                      {"index_dtypes", contract.index_dtypes.size() > 1},
                                      {"in_place", contract.in_place},
                                      {"workspace", contract.workspace != Workspace::none},
                                      {"capturable", contract.capturable},
                                      {"repeatable", contract.repeatable},
                                      {"batch_invariant", contract.batch_invariant}}) {
    const auto unchecked = std::ranges::find(op.unchecked, key, &UncheckedKey::key);
    if (!declared || unchecked == op.unchecked.end()) continue;
    if (unchecked->applies == nullptr || unchecked->applies(contract))
      field.fail(key, fmt::format("cannot be checked on {}, because {}", op.name, unchecked->cause));
  }
}

/// Removes from `may_refuse` whatever the contract declares explicitly, since the target must then accept it.
void note_declared(Field& field, const OpSpec& op, Contract& contract) {
  const auto declare = [&](std::string_view key, const Names& names, const auto& holds) {
    field.member(key, [&](Field& member) {
      Json json;
      member.bind(json);
      if (holds(json))
        std::erase_if(contract.may_refuse, [&](const auto& name) { return contains(names, name); });
    });
  };
  const auto always = [](const Json&) { return true; };
  declare("layouts", op.layouts, always);
  declare("index_dtypes", {"int32", "int64"}, always);
  declare("limits", {"empty_batch"}, [height = std::string(op.height)](const Json& limits) {
    return limits.contains(height) && limits[height].contains("min");
  });
}

void bind_schema_keys(Field& field, const OpSpec& op, Contract& contract) {
  bind_names(field, "contiguous", contract.contiguous,
             argument_names(op, [](const ArgumentSpec&) { return true; }));
  if (field.reading()) note_declared(field, op, contract);
  const std::vector<std::string>& refusable = op.defaults.may_refuse;
  bind_names(field, "may_refuse", contract.may_refuse, {refusable.begin(), refusable.end()});
}

}  // namespace

RuleSpec RuleSpec::ranked(Ranking ranking) const {
  RuleSpec rule = *this;
  rule.rankings.push_back(std::move(ranking));
  return rule;
}

RuleSpec RuleSpec::weakest(std::string_view value) const {
  RuleSpec rule = *this;
  for (const std::string_view other : values) {
    if (other != value) rule.rankings.push_back({{other, value}});
  }
  return rule;
}

Contract default_contract(const OpSpec& op) {
  Contract contract = op.defaults;
  for (const RuleSpec& rule : op.rules) contract.rules.emplace(rule.name, rule.fallback);
  return contract;
}

void bind_contract(Field& field, const OpSpec& op, Contract& contract) {
  field.object([&] {
    Names arguments = argument_names(op, [](const ArgumentSpec&) { return true; });
    arguments.emplace_back("workspace");
    bind_names(field, "arguments", contract.arguments, arguments);
    bind_names(field, "omissible", contract.omissible,
               argument_names(op, std::mem_fn(&ArgumentSpec::optional)));
    bind_names(field, "scalars", contract.scalars,
               argument_names(op, std::mem_fn(&ArgumentSpec::may_be_scalar)));
    bind_dtypes(field, "dtypes", contract.dtypes, op.dtypes);
    bind_dtypes(field, "index_dtypes", contract.index_dtypes, {DType::int32, DType::int64});
    bind_names(field, "layouts", contract.layouts, op.layouts);
    field.check(!contract.layouts.empty() || op.defaults.layouts.empty() || op.defaults.schema, "layouts",
                "must not be empty");

    Names sizes = op.sizes;
    bind_names(field, "recompiles_on", contract.recompiles_on, sizes);
    sizes.emplace_back("elements");
    field.setting("limits", contract.limits);
    for (const auto& [size, limit] : contract.limits) field.check_choice("limits", size, sizes);

    field.setting("workspace", contract.workspace);
    field.setting("in_place", contract.in_place);
    field.setting("capturable", contract.capturable);
    field.setting("repeatable", contract.repeatable);
    field.setting("batch_invariant", contract.batch_invariant);
    for (const RuleSpec& rule : op.rules) {
      std::string& value = contract.rules[std::string(rule.name)];
      field.setting(rule.name, value);
      field.check_choice(rule.name, value, rule.values);
    }
    if (op.defaults.schema) bind_schema_keys(field, op, contract);
    refuse_unchecked(field, op, contract);
  });
}

}  // namespace warpsift
