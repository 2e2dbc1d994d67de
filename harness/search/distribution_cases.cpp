#include "harness/search/distribution_cases.hpp"

#include <algorithm>

namespace warpsift {
namespace {

/// Each look has this many times the draws of the one before it, whose time therefore predicts its own.
constexpr int64_t look_growth = 8;
constexpr int64_t first_look = closest_look / look_growth / look_growth;
constexpr Cost guess_for_first_look = std::chrono::milliseconds(500);
/// The rest of the search gets at least this many times what the looks get.
constexpr int64_t search_per_look = 3;

}  // namespace

DistributionCases::DistributionCases(const Plan& plan) {
  for (std::size_t entry = 0; entry < plan.entries.size(); ++entry) {
    if (plan.entries[entry].op->close_look != nullptr)
      waiting_.push_back({entry, first_look, guess_for_first_look});
  }
}

std::optional<std::size_t> DistributionCases::due() const {
  if (waiting_.empty() || waiting_.back().expected > earned_) return std::nullopt;
  return waiting_.back().entry;
}

std::optional<Candidate> DistributionCases::draw(std::size_t entry, const InputFactory& factory) {
  const auto look = std::ranges::find(waiting_, entry, &Look::entry);
  const int64_t draws = look->draws;
  waiting_.erase(look);
  return factory.redraw({.budget = draws, .style = SizeConstraints::distribution_style});
}

void DistributionCases::add(std::size_t entry, const Input& input, Cost cost, bool passed) {
  if (input.constraints.style != SizeConstraints::distribution_style) {
    earned_ += cost / search_per_look;
    return;
  }
  earned_ -= cost;
  if (!passed || input.constraints.budget >= closest_look) return;
  waiting_.push_back({entry, look_growth * input.constraints.budget, look_growth * cost});
  std::ranges::sort(waiting_, std::greater(), &Look::expected);
}

}  // namespace warpsift
