#include "harness/supervisor/search/stages.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace warpsift {
namespace {

/// Most regressions show in the first few cases, and each stage costs a fresh worker for each job.
constexpr std::array<int64_t, 4> stage_ends{20, 100, 400, INT64_MAX};

}  // namespace

std::vector<std::size_t> touched_entries(const Comparison& comparison) {
  const Target& target = comparison.target();
  const Target& baseline = comparison.baseline();
  std::vector<std::size_t> touched;
  for (std::size_t entry = 0; entry < target.entry_count(); ++entry) {
    const std::string& digest = target.described(entry).digest;
    const std::optional<std::size_t> theirs = comparison.partner(target, entry);
    if (!digest.empty() && (!theirs || digest != baseline.described(*theirs).digest))
      touched.push_back(entry);
  }
  return touched;
}

std::vector<Stage> stages_of(const Target& target, const std::vector<std::size_t>& touched) {
  std::vector<std::size_t> all(target.entry_count());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Stage> stages;
  Stage stage(all.size());
  for (const std::vector<std::size_t>& entries : {touched, all}) {
    for (const int64_t end : stage_ends) {
      const Stage before = stage;
      for (const std::size_t entry : entries)
        stage[entry] = std::max(stage[entry].value_or(0), std::min(end, target.cases_for(entry)));
      if (stage != before) stages.push_back(stage);
    }
  }
  return stages;
}

}  // namespace warpsift
