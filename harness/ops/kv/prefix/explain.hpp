// Adds the claim and the picture to what is wrong with a plan.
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

/// For the failure of `ledger` on the last of `steps`, whose call is `call`.
Failure explained(Failure failure, const Call& call, const Pool& pool, const Ledger& ledger,
                  std::span<const PlannedStep> steps);

}  // namespace warpsift::kv
