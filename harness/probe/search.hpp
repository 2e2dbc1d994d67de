#pragma once

#include "harness/probe/climb.hpp"

namespace warpsift::probing {

/// Finds a contract that fits, as near to the declared one as it can, and then widens and tightens it. The
/// result has passed as a whole, on cases that played no part in choosing it.
ProbeResult search_contract(Trials& trials, const Contract& declared, Effort effort);

/// Takes the declared contract to be true, and tries only what would widen or tighten it.
ProbeResult search_undeclared(Trials& trials, const Contract& declared, const Effort& effort);

}  // namespace warpsift::probing
