#pragma once

#include <functional>

#include "generators/choices.hpp"
#include "generators/dispatcher/route/recipe.hpp"
#include "generators/sizes.hpp"

namespace warpsift::dispatcher {

/// Whether the contract's rounding bounds leave no doubt about the experts of a recipe's token.
using IsClear = std::function<bool(const RouteRecipe& recipe, int64_t token)>;

/// Draws a dispatcher.route case inside the scope's contract. Most cases have only tokens that are clear.
RouteRecipe draw_route(Choices& choices, const Scope& scope, const IsClear& is_clear);

}  // namespace warpsift::dispatcher
