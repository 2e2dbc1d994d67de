// Changes to a recipe that keep the rest of its values in place. The shrinker and the `batch` check use them.
#pragma once

#include "generators/domains/expansion.hpp"
#include "model/case.hpp"

namespace warpsift::schema {

/// Replaces the pattern of an input by the list of its values. Does nothing to a size or a count.
void make_literal(const Schema& schema, Recipe& recipe, const Argument& argument);

/// Makes literal values valid again after a change of the sizes or of other values.
void make_valid(const Schema& schema, Recipe& recipe);

/// Removes `count` indices of a size, from `first` on, in every tensor that has it. Literal indices are
/// renumbered, and a request takes its tokens with it. A pattern can lose only its first or last indices.
void erase(const Schema& schema, Recipe& recipe, std::size_t size, int64_t first, int64_t count);

/// The recipe with a step's count of real rows and its variation of the data.
Recipe at_step(Recipe recipe, const Step& step, const Contract& contract);

}  // namespace warpsift::schema
