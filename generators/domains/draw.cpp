#include "generators/domains/draw.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>

#include "generators/domains/edits.hpp"
#include "generators/domains/layouts.hpp"
#include "model/errors.hpp"

namespace warpsift::schema {
namespace {

void draw_presence(Choices& choices, const Contract& contract, Recipe& recipe) {
  const Schema& schema = *contract.schema;
  for (const Argument& argument : schema.arguments) {
    if (!argument.optional || argument.leader != argument.index || !takes(contract, argument)) continue;
    if (!may_omit(contract, argument) || choices.one_in(2)) recipe.arguments[argument.name];
  }
  std::vector<const Argument*> taken;
  for (const std::string& name : schema.one_of) {
    if (is_passed(schema, recipe, *schema.find(name))) return;
    if (takes(contract, *schema.find(name))) taken.push_back(schema.find(name));
  }
  if (schema.one_of.empty()) return;
  if (taken.empty()) {
    throw InputError(fmt::format("the contract of {}: arguments: must list one of {}", schema.name,
                                 boost::algorithm::join(schema.one_of, ", ")));
  }
  recipe.arguments[schema.arguments[choices.pick(taken)->leader].name];
}

/// Now and then makes the batch empty, or some of its rows padding.
void draw_batch(Choices& choices, const Contract& contract, Recipe& recipe) {
  const Schema& schema = *contract.schema;
  if (!schema.batch) return;
  const Expansion expansion(schema, recipe);
  const int64_t height = expansion.sizes()[*schema.batch];
  if (schema.may_be_empty && contract.limit(schema.size_names[*schema.batch]).allows(0) &&
      choices.one_in(48)) {
    Recipe empty = recipe;
    erase(schema, empty, *schema.batch, 0, height);
    if (!Expansion(schema, empty).flaw_in_sizes(&contract)) recipe = std::move(empty);
  } else if (may_pad(expansion, contract) && choices.one_in(3)) {
    recipe = at_step(recipe, {.real_rows = draw_real_count(choices, height)}, contract);
  }
}

void draw_values(Choices& choices, const Contract& contract, Recipe& recipe) {
  const Expansion expansion(*contract.schema, recipe);
  // Engines mostly give all indices one width, and some mix the two.
  const DType usual_width = choices.pick(contract.index_dtypes);
  const bool mixed = choices.one_in(6);
  for (const Argument* argument : expansion.arguments()) {
    Fill fill;
    if (argument->role != Role::output)
      fill = argument->domain->draw(choices, expansion.operand(*argument), contract);
    if (argument->has_open_width())
      fill.int64 = (mixed ? choices.pick(contract.index_dtypes) : usual_width) == DType::int64;
    if (fill != Fill{}) recipe.arguments[argument->name] = std::move(fill);
  }
  if (has_garbage(expansion))
    recipe.garbage = static_cast<Garbage>(choices.between(0, static_cast<int64_t>(worst_garbage(contract))));
}

}  // namespace

Recipe draw_recipe(Choices& choices, const Scope& scope) {
  const Contract& contract = scope.contract;
  Recipe recipe;
  draw_presence(choices, contract, recipe);
  recipe.dtype = choices.pick(contract.dtypes);
  draw_sizes(choices, scope, recipe);
  // The caller finds that such a recipe is outside the contract, and draws another.
  if (Expansion(*contract.schema, recipe).flaw_in_sizes(&contract)) return recipe;
  draw_batch(choices, contract, recipe);
  draw_values(choices, contract, recipe);
  draw_layouts(choices, scope, recipe);
  recipe.alone = draw_alone(choices, contract);
  return recipe;
}

}  // namespace warpsift::schema
