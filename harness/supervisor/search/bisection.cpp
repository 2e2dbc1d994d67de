#include "harness/supervisor/search/bisection.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace warpsift {
namespace {

/// These limits end the search on a target whose launches depend on the input values or on chance.
constexpr std::size_t most_probed_values = 400;
constexpr std::size_t most_edges_a_size = 12;
constexpr int64_t widest_vector = 16;

int64_t power_below(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(value)));
}

/// The number with the most trailing zeros that lies strictly between the two.
int64_t roundest_between(int64_t low, int64_t high) { return (high - 1) & -power_below(low ^ (high - 1)); }

}  // namespace

Bisection::Bisection(int64_t first, int64_t last) : first_(first), last_(last) {}

void Bisection::learn(int64_t value, std::optional<Signature> signature) {
  Point& point = points_[value];
  point = {std::move(signature), point.runs + 1};
}

void Bisection::cap(int64_t value) { last_ = std::min(last_, value); }

int64_t Bisection::highest() const {
  int64_t highest = 0;
  for (const auto& [value, point] : points_) highest = point.signature ? value : highest;
  return highest;
}

const Signature* Bisection::at(int64_t value, int runs) {
  if (value < first_ || value > last_) return nullptr;
  const auto point = points_.find(value);
  if (point != points_.end() && !point->second.signature) return nullptr;
  if (point != points_.end() && point->second.runs >= runs) return &*point->second.signature;
  if (!wanted_ && points_.size() < most_probed_values) wanted_ = value;
  return nullptr;
}

// This repeats the whole search from the known signatures, and stops at the first value that has not run yet.
std::optional<int64_t> Bisection::wanted() {
  wanted_.reset();
  edges_.clear();
  int64_t below = 0;
  int64_t further_below = 0;
  for (int64_t rung = first_; rung > below && rung <= last_ && !wanted_;) {
    if (at(rung) != nullptr) {
      // A first call at some size may also compile, tune or initialise, so a difference is checked again.
      if (below > 0 && is_abrupt(*at(below), *at(rung)) && at(below, 2) != nullptr && at(rung, 2) != nullptr)
        split(below, rung);
      if (further_below > 0 && rung >= 2 * below) find_caps(further_below, below, rung);
      further_below = std::exchange(below, rung);
    } else if (below > 0 || rung == last_) {
      break;
    }
    rung = std::min(2 * power_below(rung), last_);
  }
  return wanted_;
}

void Bisection::split(int64_t low, int64_t high) {
  if (wanted_ || edges_.size() >= most_edges_a_size || !is_abrupt(*at(low), *at(high))) return;
  if (high == low + 1) return judge(high);
  const int64_t middle = roundest_between(low, high);
  if (at(middle) == nullptr) return;
  // Both aligned ends use the same kernels with different launches, and the unaligned sizes between them use
  // other kernels. So the edge of the aligned kernels lies here.
  if (low >= 2 * widest_vector && high - low <= widest_vector && same_kernels(*at(low), *at(high)) &&
      !same_kernels(*at(low), *at(middle))) {
    if (at(low + 1) != nullptr) edges_.push_back({low + 1, *at(low), *at(high)});
    return;
  }
  split(low, middle);
  split(middle, high);
}

void Bisection::find_caps(int64_t low, int64_t high, int64_t beyond) {
  const Signature& top = *at(high);
  if (!same_kernels(*at(low), top) || !same_kernels(top, *at(beyond))) return;
  for (const GridAxis axis : grid_axes(top)) {
    const int64_t cap = axis.blocks_in(top);
    if (axis.blocks_in(*at(low)) >= cap || axis.blocks_in(*at(beyond)) != cap) continue;
    int64_t under = low;
    int64_t capped = high;
    while (capped > under + 1) {
      const int64_t middle = roundest_between(under, capped);
      const Signature* const found = at(middle);
      if (found == nullptr || !same_kernels(*found, top)) return;
      (axis.blocks_in(*found) == cap ? capped : under) = middle;
    }
    if (!is_abrupt(*at(under), *at(capped))) edges_.push_back({capped, *at(under), *at(capped)});
  }
}

void Bisection::judge(int64_t above) {
  const int64_t below = above - 1;
  const Signature& before = *at(below);
  const Signature& after = *at(above);
  if (same_kernels(before, after)) {
    const Signature* const earlier = at(below - 1);
    const Signature* const later = at(above + 1);
    if ((earlier != nullptr && grows_evenly(*earlier, before, after)) ||
        (later != nullptr && grows_evenly(before, after, *later))) {
      return;
    }
  }

  const int64_t even = above % 2 == 0 ? above : below;
  const int64_t period = 2 * (even & -even);
  for (const int64_t shift : {-period, period}) {
    if (below + shift < first_ || above + shift > last_) continue;
    const Signature* const from = at(below + shift);
    const Signature* const to = at(above + shift);
    if (from == nullptr || to == nullptr) continue;
    if (same_kernels(*from, before) && same_kernels(*to, after) && is_abrupt(*from, *to)) return;
  }
  if (!wanted_ && at(below, 2) != nullptr && at(above, 2) != nullptr)
    edges_.push_back({above, before, after});
}

}  // namespace warpsift
