// The order in which a long gate runs its cases, so that a regression shows early.
#pragma once

#include <vector>

#include "harness/supervisor/verdict/comparison.hpp"

namespace warpsift {

/// For each of the target's entry points, the number of generated cases that have run by the end of a stage.
/// An empty optional leaves the entry point out of the stage.
using Stage = std::vector<std::optional<int64_t>>;

/// The target's entry points that the change touched: those whose digest differs from that of their partner
/// in the baseline, and those that have a digest and no partner.
std::vector<std::size_t> touched_entries(const Comparison& comparison);

/// Stages with growing numbers of cases, first for the touched entry points and then for all. The last stage
/// has every case.
std::vector<Stage> stages_of(const Target& target, const std::vector<std::size_t>& touched);

}  // namespace warpsift
