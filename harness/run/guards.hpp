// The `memory` check, as far as it needs no knowledge of an op.
#pragma once

#include <optional>

#include "harness/run/call.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// The first guard band that a call changed.
std::optional<Failure> broken_band(const Call& call, bool on_host);

/// The first input, or gap between strided elements, that a call changed.
std::optional<Failure> changed_bystander(const Call& call);

/// The first element that had to be written and still holds poison.
///
/// Poison is also a number that a kernel might compute, so ask only to explain a result that the oracle
/// refused.
std::optional<Failure> surviving_poison(const Call& call);

}  // namespace warpsift
