// The `memory` check, as far as it needs no knowledge of an op.
#pragma once

#include <optional>
#include <vector>

#include "harness/run/call.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// Returns a failure for the first guard band that a call wrote to.
std::optional<Failure> changed_guard_band(const Call& call, bool on_host);

/// Returns a failure for the first input, or gap between strided elements, that a call changed.
std::optional<Failure> changed_input_or_gap(const Call& call);

/// Adjacent elements of an output that had to be written and hold poison.
struct PoisonedRun {
  std::size_t argument;  ///< Its place among the call's arguments.
  std::size_t begin;     ///< In bytes, from the start of the argument's storage.
  std::size_t end;
};

/// Finds all such runs, in order. A kernel might compute the number that poison reads as, so
/// `surviving_again` must confirm them.
std::vector<PoisonedRun> surviving_poison(const Call& call);

/// After the same call has run again with another fill in its outputs, finds the first element of those runs
/// that it left unwritten again.
std::optional<PoisonedRun> surviving_again(const Call& call, const std::vector<PoisonedRun>& runs);

/// The failure for the first element of a run.
Failure never_written(const Call& call, const PoisonedRun& run);

}  // namespace warpsift
