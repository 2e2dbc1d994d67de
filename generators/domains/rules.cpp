// Decides whether a contract allows a case of a schema, and names the case's traits.
#include <fmt/format.h>

#include <algorithm>

#include "generators/domains/draw.hpp"
#include "generators/domains/layouts.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift::schema {
namespace {

bool lists_group(const Schema& schema, const std::vector<std::string>& names, const Argument& argument) {
  return std::ranges::any_of(schema.arguments, [&](const Argument& other) {
    return other.leader == argument.leader && contains(names, other.name);
  });
}

std::optional<std::string> arguments_outside(const Expansion& expansion, const Contract& contract) {
  for (const Argument& argument : expansion.schema().arguments) {
    const bool passed = expansion.passes(argument.index);
    if (argument.optional && passed && !takes(contract, argument))
      return fmt::format("it lacks the argument {}", argument.name);
    if (!passed && takes(contract, argument) && !may_omit(contract, argument))
      return fmt::format("it needs the argument {}", argument.name);
    if (!passed || !argument.has_open_width()) continue;
    if (const DType dtype = expansion.operand(argument).dtype; !contains(contract.index_dtypes, dtype))
      return fmt::format("it takes no {} indices", name_of(dtype));
  }
  return std::nullopt;
}

}  // namespace

bool takes(const Contract& contract, const Argument& argument) {
  return lists_group(*contract.schema, contract.arguments, argument);
}

bool may_omit(const Contract& contract, const Argument& argument) {
  return lists_group(*contract.schema, contract.omissible, argument);
}

bool has_garbage(const Expansion& expansion) {
  return expansion.has_padding() || std::ranges::any_of(expansion.arguments(), [](const Argument* argument) {
           return argument->domain->has_unused_elements();
         });
}

bool may_pad(const Expansion& expansion, const Contract& contract) {
  return expansion.may_be_padded() && contract.rule_text("padding") == "allowed";
}

Garbage worst_garbage(const Contract& contract) {
  const auto rule = contract.rules.find("padding_values");
  if (rule == contract.rules.end() || rule->second == "zero") return Garbage::zero;
  return rule->second == "finite" ? Garbage::stale : Garbage::nan;
}

std::optional<std::string> outside_form(const Recipe& recipe, const Contract& contract) {
  const Schema& schema = *contract.schema;
  const Expansion expansion(schema, recipe);
  if (auto reason = arguments_outside(expansion, contract)) return reason;
  if (auto reason = expansion.flaw_in_sizes(&contract)) return reason;
  if (!contains(contract.dtypes, recipe.dtype)) return fmt::format("it takes no {}", name_of(recipe.dtype));
  std::vector<std::pair<std::string_view, int64_t>> sizes;
  for (std::size_t i = 0; i < schema.sizes.size(); ++i)
    sizes.emplace_back(schema.size_names[i], expansion.sizes()[i]);
  for (const Argument* argument : expansion.arguments()) {
    sizes.emplace_back("elements", argument->elements_at(expansion.sizes()));
    if (argument->domain->takes_limits())
      sizes.emplace_back(argument->name, static_cast<int64_t>(expansion.values(argument->index)[0]));
  }
  if (auto reason = size_outside(contract, sizes)) return reason;
  if (expansion.has_padding() && !may_pad(expansion, contract)) return "it takes no padding rows";
  if (has_garbage(expansion) && recipe.garbage > worst_garbage(contract))
    return fmt::format("its padding may not hold {} values", name_of(recipe.garbage));
  return layouts_outside(expansion, contract);
}

std::optional<std::string> outside(const Recipe& recipe, const Contract& contract) {
  if (auto reason = outside_form(recipe, contract)) return reason;
  const Expansion expansion(*contract.schema, recipe);
  for (const Argument* argument : expansion.arguments()) {
    if (argument->role == Role::output) continue;
    if (auto reason = argument->domain->outside(expansion.operand(*argument), contract)) return reason;
  }
  return std::nullopt;
}

std::optional<std::string> changed_meaning(const Recipe& recipe, const Schema& then, const Schema& now) {
  if (&then == &now || *then.json == *now.json) return std::nullopt;
  const std::string start = fmt::format("the definition of {} has changed", now.name);
  const Expansion before(then, recipe);
  const Expansion after(now, recipe);
  try {
    Field::read(Json(), start, [&](Field& field) { after.validate(field); });
  } catch (const InputError& error) {
    return error.what();
  }
  if (before.arguments().size() != after.arguments().size()) return start + ": it has other arguments";
  for (const Argument* argument : after.arguments()) {
    const Argument* const former = then.find(argument->name);
    const bool same =
        former != nullptr && before.passes(former->index) && former->role == argument->role &&
        before.operand(*former).dtype == after.operand(*argument).dtype &&
        before.operand(*former).shape == after.operand(*argument).shape &&
        (argument->role == Role::output || before.values(former->index) == after.values(argument->index));
    if (!same) return fmt::format("{}: {} would be another", start, argument->name);
  }
  return std::nullopt;
}

Traits traits_of(const Recipe& recipe, const Contract& contract) {
  const Schema& schema = *contract.schema;
  const Expansion expansion(schema, recipe);
  Traits traits;
  for (const std::string_view layout : layouts_in(expansion)) {
    const bool is_stride = layout == "row_stride" || layout == "inner_strides" || layout == "hnd";
    traits.emplace(is_stride ? "strided" : layout);
  }
  // A misaligned tensor shows the same bug whether a gap or an offset misaligns it.
  if (traits.contains("unaligned"))
    std::erase_if(traits, [](const auto& each) { return each == "strided" || each == "offset"; });
  if (recipe.dtype != plainest_dtype(contract.dtypes)) traits.emplace(name_of(recipe.dtype));
  if (schema.batch && expansion.sizes()[*schema.batch] == 0) traits.insert("empty");
  if (expansion.has_padding()) traits.insert("padded");
  for (const Argument* argument : expansion.arguments()) {
    const Operand operand = expansion.operand(*argument);
    if (operand.fill.int64 && contains(contract.index_dtypes, DType::int32)) traits.insert("int64");
    if (argument->optional && argument->leader == argument->index && may_omit(contract, *argument))
      traits.insert(argument->name);
    if (argument->role != Role::output) argument->domain->add_traits(operand, traits);
  }
  return traits;
}

}  // namespace warpsift::schema
