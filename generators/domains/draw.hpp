// Drawing and shrinking the cases of an op that a schema defines. The contract carries the schema.
#pragma once

#include "generators/domains/expansion.hpp"
#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"

namespace warpsift::schema {

Recipe draw_recipe(Choices& choices, const Scope& scope);

/// Draws sizes that obey the schema, the contract and the budget. The recipe already lists its arguments.
void draw_sizes(Choices& choices, const Scope& scope, Recipe& recipe);

/// Why a case is outside the contract, as far as its sizes, dtypes and layouts tell.
std::optional<std::string> outside_form(const Recipe& recipe, const Contract& contract);
/// The same with its values.
std::optional<std::string> outside(const Recipe& recipe, const Contract& contract);

/// Explains why a recipe saved under the schema `then` would expand differently under `now`, if it would.
std::optional<std::string> changed_meaning(const Recipe& recipe, const Schema& then, const Schema& now);

Traits traits_of(const Recipe& recipe, const Contract& contract);

void shrink_recipe(Shrinking<Recipe>& shrinking, const Contract& contract);

/// Whether the contract lists an optional argument, or another that is passed with it.
bool takes(const Contract& contract, const Argument& argument);
/// Whether a call may leave out an optional argument that the contract takes.
bool may_omit(const Contract& contract, const Argument& argument);

/// Whether some element of a case holds the recipe's garbage.
bool has_garbage(const Expansion& expansion);
/// Whether the contract lets this case have padding rows.
bool may_pad(const Expansion& expansion, const Contract& contract);
/// The harshest kind of garbage that the contract allows, in the order of `Garbage`.
Garbage worst_garbage(const Contract& contract);

}  // namespace warpsift::schema
