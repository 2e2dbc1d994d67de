#include "harness/supervisor/search/reach_log.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace warpsift {
namespace {

constexpr std::size_t most_points = 256;

/// Whether a file is a header of the CUDA Toolkit, of CCCL or of the C++ library, and so not part of the
/// kernel's own source.
bool is_third_party(const std::filesystem::path& file) {
  bool in_toolkit = false;
  std::string parent;
  for (const std::string part : file) {
    if (part == "cccl" || part == "c++" || (part == "include" && in_toolkit)) return true;
    const bool is_root =
        part == "cuda" || part.starts_with("cuda-") || parent == "nvidia" || parent == "targets";
    in_toolkit = is_root;
    parent = part;
  }
  return false;
}

/// The op's own goals, and those of the steps that the harness runs for any kernel.
CoverageGoals all_coverage_goals(const Op& op, const Contract& contract) {
  CoverageGoals coverage_goals = op.coverage_goals(contract);
  if (op.run != nullptr) return coverage_goals;
  coverage_goals.push_back({"a burst of launches", "burst", goals::any});
  if (contract.capturable) coverage_goals.push_back({"a replayed graph", "graph replay", goals::any});
  if (contract.workspace == Workspace::garbage)
    coverage_goals.push_back({"a stale workspace", "stale workspace", goals::any});
  return coverage_goals;
}

}  // namespace

void ReachLog::add(const Reply& reply) {
  if (!reply.reached) return;
  const std::scoped_lock lock(mutex_);
  for (const auto& [entry, noted] : reply.reached->situations) {
    Buckets& buckets = entries_[entry][noted.name];
    buckets.seen.insert(noted.bucket);
    buckets.counted = noted.counted;
  }
  const auto file = [&](const std::string& path) -> File& {
    return files_[std::filesystem::path(path).lexically_normal()];
  };
  for (const auto& [path, lines] : reply.reached->lines) file(path).lines.insert(lines.begin(), lines.end());
  for (const auto& [path, lines] : reply.reached->lines_run)
    file(path).run.insert(lines.begin(), lines.end());
  if (!reply.reached->obstacle.empty()) obstacle_ = reply.reached->obstacle;
}

void ReachLog::describe(std::size_t entry, EntryReport& line) const {
  Reach& reach = line.reach.emplace();
  for (const auto& [name, buckets] : entries_[entry]) {
    if (name == signature_feature) {
      reach.signatures = std::ssize(buckets.seen);
      continue;
    }
    Situation& situation = reach.situations.emplace_back(Situation{name, std::ssize(buckets.seen)});
    if (!buckets.counted) continue;
    const int64_t top = std::max<int64_t>(0, *buckets.seen.rbegin());
    situation.least = std::max<int64_t>(0, *buckets.seen.begin());
    situation.most = top < 4 ? top : top + (top - 1);
  }

  const Entry& point = target_.entry(entry);
  for (const CoverageGoal& goal : all_coverage_goals(*point.op, point.contract)) {
    const auto found = entries_[entry].find(std::string(goal.feature));
    if (found != entries_[entry].end() && std::ranges::any_of(found->second.seen, goal.shows)) continue;
    std::vector<std::string>& list = goal.allowed ? reach.unreached : line.untested;
    if (!contains(list, goal.phrase)) list.emplace_back(goal.phrase);
  }
}

std::vector<SourceCoverage> ReachLog::sources() const {
  // It is not known which file belongs to which entry point. So if only some entry points are selected, only
  // the files that ran at all are listed.
  const EntrySelection& selection = target_.options().selection;
  const bool selected = !selection.ops.empty() || !selection.entries.empty();
  std::vector<SourceCoverage> sources;
  for (const auto& [path, file] : files_) {
    if (is_third_party(path) || file.lines.empty() || (selected && file.run.empty())) continue;
    SourceCoverage& source = sources.emplace_back(SourceCoverage{path, std::ssize(file.lines)});
    std::ranges::set_difference(file.lines, file.run, std::back_inserter(source.never_run));
  }
  return sources;
}

void ReachLog::publish(ReportBuilder& builder) {
  const std::scoped_lock lock(mutex_);
  builder.edit([&](Report& report) {
    for (std::size_t entry = 0; entry < entries_.size(); ++entry) describe(entry, report.entries[entry]);
    report.sources = sources();
    if (obstacle_.empty()) return;
    report.notes.push_back(
        fmt::format("launch signatures could not be read, so no path edge was looked for: {}", obstacle_));
  });
}

void extend_timeline(std::vector<CoveragePoint>& timeline, const CoveragePoint& point) {
  // Points lie further apart as time goes on, since coverage rises fastest at first.
  const auto is_crowded = [&] {
    const double before_last = timeline[timeline.size() - 2].seconds;
    return timeline.back().seconds < std::max(before_last * 1.05, before_last + 0.1);
  };
  if (timeline.size() == most_points || (timeline.size() >= 2 && is_crowded())) timeline.pop_back();
  timeline.push_back(point);
}

}  // namespace warpsift
