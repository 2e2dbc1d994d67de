#pragma once

#include "harness/run/notable.hpp"

namespace warpsift::dispatcher {

Notables batch_notables(const Contract& contract);
Notables route_notables(const Contract& contract);

}  // namespace warpsift::dispatcher
