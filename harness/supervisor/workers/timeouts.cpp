#include "harness/supervisor/workers/timeouts.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace warpsift {
namespace {

constexpr const char* returning_call = "a call that returns";
/// A call is taken for a hang once it is this many times slower than those that returned.
constexpr double hang_slowdown = 10;
/// A busy machine may hold up even the quickest call for about this long.
constexpr Seconds shortest_timeout{0.1};
/// The candidates get smaller, so only this many of the latest are used to predict the time of the next.
constexpr std::size_t telling_returns = 4;

}  // namespace

Failure timeout_failure(Seconds waited) {
  return {Check::hang, "no-return", fmt::format("the call had not returned after {:g} s", waited.count()),
          returning_call, "one that does not"};
}

bool is_timeout(const Failure& failure) {
  return failure.check == Check::hang && failure.expected == returning_call;
}

double CandidateTimeout::timeout_scale() const {
  Seconds limit = full_ * shrinking_timeout_scale;
  if (recent_.size() == telling_returns)
    limit = std::min(limit, std::max(shortest_timeout, std::ranges::max(recent_) * hang_slowdown));
  return std::min(1.0, std::max(limit, least_) / full_);
}

void CandidateTimeout::note_return(Seconds took) {
  recent_.push_back(took);
  if (recent_.size() > telling_returns) recent_.pop_front();
}

void CandidateTimeout::note_mistake(Seconds took) {
  least_ = std::max({least_, full_ * shrinking_timeout_scale, took * hang_slowdown});
}

double FuzzingTimeouts::timeout_scale(std::size_t entry, Seconds full) const {
  if (!hangs_[entry]) return 1;
  return std::clamp(slowest_seconds_[entry] * hang_slowdown / full.count(), shrinking_timeout_scale, 1.0);
}

void FuzzingTimeouts::note_return(std::size_t entry, Seconds took) {
  double slowest = slowest_seconds_[entry];
  while (took.count() > slowest && !slowest_seconds_[entry].compare_exchange_weak(slowest, took.count()))
    continue;
}

}  // namespace warpsift
