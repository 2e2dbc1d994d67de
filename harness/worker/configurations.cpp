#include "harness/worker/configurations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace warpsift {

std::size_t Configurations::choose(std::span<const char* const> options) {
  if (options.size() < 2) return 0;
  rounds_ = std::max(rounds_, options.size());
  chosen_.emplace(options[round_ % options.size()]);
  return round_ % options.size();
}

Verdict Configurations::under_each(const std::function<Verdict()>& run) {
  rounds_ = 1;
  for (round_ = 0;; ++round_) {
    chosen_.clear();
    Verdict verdict = run();
    if (verdict.failure && !chosen_.empty())
      verdict.failure->summary += fmt::format(" (under {})", fmt::join(chosen_, "; "));
    if (verdict.failure || !verdict.ran() || round_ + 1 >= rounds_) return verdict;
  }
}

}  // namespace warpsift
