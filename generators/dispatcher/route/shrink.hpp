#pragma once

#include "generators/dispatcher/route/recipe.hpp"
#include "generators/shrinking.hpp"
#include "model/contract.hpp"

namespace warpsift::dispatcher {

/// Runs the passes of dispatcher.route once: features, then sizes, then values.
void shrink_route(Shrinking<RouteRecipe>& search, const Contract& contract);

}  // namespace warpsift::dispatcher
