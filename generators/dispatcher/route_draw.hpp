#pragma once

#include "generators/choices.hpp"
#include "generators/dispatcher/route_recipe.hpp"
#include "generators/sizes.hpp"

namespace warpsift::dispatcher {

/// Draws a dispatcher.route case inside the scope's contract.
RouteRecipe draw_route(Choices& choices, const Scope& scope);

}  // namespace warpsift::dispatcher
