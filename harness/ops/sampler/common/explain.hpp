// Adds the claim and the figure to the failure of a row.
#pragma once

#include <string_view>

#include "harness/ops/sampler/common/wording.hpp"
#include "harness/run/call.hpp"

namespace warpsift::sampler {

/// Explains a violation in the tensor `name`.
Failure explained(Failure failure, const Call& call, const JudgedRow& row, std::string_view name,
                  const Output& output, const Violation& violation);

/// Explains a token that must not be drawn.
Failure explained(Failure failure, const Call& call, const JudgedRow& row, int token);

}  // namespace warpsift::sampler
