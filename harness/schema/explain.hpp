// Builds the message, the claim and the figure of a wrong result.
#pragma once

#include "harness/run/call.hpp"
#include "harness/schema/comparison.hpp"

namespace warpsift::schema {

/// The failure for the first wrong element. `remark` is the reference's message about the target's choices.
Failure explain(const ResultComparison& comparison, const Call& call, const std::string& remark);

/// The failure for an element of a padding row that lacks the output's padding value.
Failure explain_padding(const Operand& operand, const Call& call, int64_t element, double actual);

}  // namespace warpsift::schema
