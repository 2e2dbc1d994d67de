#pragma once

#include "harness/run/notable.hpp"

namespace warpsift::kv {

Notables write_notables(const Contract& contract);
Notables prefix_notables(const Contract& contract);

}  // namespace warpsift::kv
