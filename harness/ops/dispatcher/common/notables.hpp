#pragma once

#include "generators/dispatcher/common/recipe.hpp"
#include "harness/run/notable.hpp"

namespace warpsift::dispatcher {

Notables batch_notables(Verb verb, const Contract& contract);
Notables route_notables(const Contract& contract);

}  // namespace warpsift::dispatcher
