// Adds the claim and the picture to what is wrong with a row.
#pragma once

#include <string_view>

#include "harness/ops/sampler/common/wording.hpp"
#include "harness/run/call.hpp"

namespace warpsift::sampler {

/// For a breach in the tensor `name`.
Failure explained(Failure failure, const Call& call, const JudgedRow& row, std::string_view name,
                  const Output& output, const Breach& breach);

/// For a token that must not be drawn.
Failure explained(Failure failure, const Call& call, const JudgedRow& row, int token);

}  // namespace warpsift::sampler
