// Adds a claim and a figure to the failure of a plan.
#pragma once

#include <span>

#include "harness/run/call.hpp"
#include "reference/kv/prefix/ledger.hpp"

namespace warpsift::kv {

/// A plan, and which of the case's calls gave it.
struct PlannedStep {
  Plan plan;
  int64_t call;
};

/// Explains the failure that `ledger` found in the last of `steps`. `call` is the call of that step.
Failure explained(Failure failure, const Call& call, const Pool& pool, const Ledger& ledger,
                  std::span<const PlannedStep> steps);

}  // namespace warpsift::kv
