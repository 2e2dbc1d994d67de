// The `memory` check, as far as it needs no knowledge of an op.
#pragma once

#include <optional>
#include <vector>

#include "harness/run/call.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// The first guard band that a call changed.
std::optional<Failure> broken_band(const Call& call, bool on_host);

/// The first input, or gap between strided elements, that a call changed.
std::optional<Failure> changed_bystander(const Call& call);

/// Adjacent elements of an output that had to be written and hold poison.
struct PoisonedRun {
  std::size_t argument;  ///< Its place among the call's arguments.
  std::size_t begin;     ///< In bytes, from the start of the argument's storage.
  std::size_t end;
};

/// All such runs, in order. Poison is also a number that a kernel might compute, so they are only suspects.
std::vector<PoisonedRun> surviving_poison(const Call& call);

/// The first element of those runs that the same call, with refilled outputs, has left alone again.
std::optional<PoisonedRun> surviving_again(const Call& call, const std::vector<PoisonedRun>& runs);

/// The failure for the first element of a run.
Failure never_written(const Call& call, const PoisonedRun& run);

}  // namespace warpsift
