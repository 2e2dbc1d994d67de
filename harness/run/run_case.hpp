#pragma once

#include "harness/op.hpp"

namespace warpsift {

/// Runs a case on an entry point and applies every check. A case outside the contract is the caller's to keep
/// away.
Verdict run_case(const Case& value, const Contract& contract, Launcher& launcher, Features& features);

}  // namespace warpsift
