// The order in which a long gate runs its cases, so that a regression shows early.
#pragma once

#include <vector>

#include "harness/supervisor/verdict/comparison.hpp"

namespace warpsift {

/// For each of the target's entry points, the number of its first generated cases that have run by the end of
/// the stage. An entry point with none is no part of the stage.
using Stage = std::vector<std::optional<int64_t>>;

/// The entry points of the target whose code differs from their partner's, as far as their digests tell, and
/// those that have a digest and no partner.
std::vector<std::size_t> touched_entries(const Comparison& comparison);

/// Ever more cases of the touched entry points, and then of all. The last stage has every case.
std::vector<Stage> stages_of(const Target& target, const std::vector<std::size_t>& touched);

}  // namespace warpsift
