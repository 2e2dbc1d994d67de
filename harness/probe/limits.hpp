#pragma once

#include "harness/probe/trials.hpp"

namespace warpsift::probing {

/// The contract with limits that exclude all the trial's failed cases and none of its passed ones, if simple
/// limits can do that. It runs no case.
std::optional<Contract> with_separating_limits(const Op& op, Contract contract, const Trial& trial);

}  // namespace warpsift::probing
