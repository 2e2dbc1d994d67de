#pragma once

#include "harness/op.hpp"

namespace warpsift {

/// Runs a case on an entry point and applies every check. The caller must make sure that the case is inside
/// the contract.
Verdict run_case(const Case& value, const Contract& contract, Launcher& launcher, Features& features);

}  // namespace warpsift
