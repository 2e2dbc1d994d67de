#pragma once

#include "harness/run/notable.hpp"

namespace warpsift::sampler {

Notables filter_notables(const Contract& contract);
Notables select_notables(const Contract& contract);
Notables verify_notables(const Contract& contract);

}  // namespace warpsift::sampler
