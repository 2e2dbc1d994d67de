// A pin records what a case meant in one release, so that a test can hold later releases to it.
#pragma once

#include "harness/shared/plan.hpp"

namespace warpsift::test {

/// The case's traits, and a digest of the bits that it expands to under the entry point's contract.
Json pin_of(const Entry& entry, const Case& value);

}  // namespace warpsift::test
