#include "model/joining.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace warpsift {
namespace {

void unite(std::vector<std::string>& ours, const std::vector<std::string>& theirs) {
  for (const std::string& text : theirs) {
    if (!contains(ours, text)) ours.push_back(text);
  }
}

template <class T>
void intersect(std::vector<T>& ours, const std::vector<T>& theirs) {
  std::erase_if(ours, [&](const T& item) { return !contains(theirs, item); });
}

/// Joins each of `theirs` into the one of `ours` with the same key, or adds it.
template <class T, class Key, class Join>
void join_by(std::vector<T>& ours, const std::vector<T>& theirs, const Key& key, const Join& join) {
  for (const T& item : theirs) {
    const auto same = std::ranges::find(ours, std::invoke(key, item), key);
    if (same == ours.end()) {
      ours.push_back(item);
    } else {
      join(*same, item);
    }
  }
}

/// Reports do not list the signatures and variants that they saw, so each merged count is the largest of any
/// one run.
void join_reach(Reach& ours, const Reach& theirs) {
  join_by(ours.situations, theirs.situations, &Situation::name, [](Situation& one, const Situation& other) {
    one.variants = std::max(one.variants, other.variants);
    if (one.least && other.least) one.least = std::min(one.least, other.least);
    one.most = std::max(one.most, other.most);
  });
  intersect(ours.unreached, theirs.unreached);
  ours.signatures = std::max(ours.signatures, theirs.signatures);
  join_by(
      ours.edges, theirs.edges, [](const PathEdge& edge) { return std::pair(edge.size, edge.below); },
      [](PathEdge&, const PathEdge&) {});
  ours.sanitized += theirs.sanitized;
}

void join_entry(EntryReport& ours, const EntryReport& theirs) {
  ours.tally += theirs.tally;
  unite(ours.notes, theirs.notes);
  intersect(ours.untested, theirs.untested);
  join_by(ours.left_out, theirs.left_out, &LeftOut::untested, [](LeftOut&, const LeftOut&) {});
  std::erase_if(ours.left_out, [&](const LeftOut& one) { return !contains(ours.untested, one.untested); });
  if (ours.least_shift == 0 || (theirs.least_shift > 0 && theirs.least_shift < ours.least_shift))
    ours.least_shift = theirs.least_shift;
  if (ours.reach && theirs.reach) join_reach(*ours.reach, *theirs.reach);
  if (!ours.reach) ours.reach = theirs.reach;
  if (theirs.outcomes && (!ours.outcomes || theirs.outcomes->cases > ours.outcomes->cases))
    ours.outcomes = theirs.outcomes;
}

/// Merges the timelines at the points of the longest run. Cases are summed, and features are the most of any
/// run.
std::vector<CoveragePoint> joined_timeline(std::span<const Report* const> reports) {
  const auto end = [](const Report* run) { return run->timeline.empty() ? 0 : run->timeline.back().seconds; };
  std::vector<CoveragePoint> points = (*std::ranges::max_element(reports, {}, end))->timeline;
  for (CoveragePoint& point : points) {
    point.cases = 0;
    for (const Report* run : reports) {
      const auto next = std::ranges::upper_bound(run->timeline, point.seconds, {}, &CoveragePoint::seconds);
      if (next == run->timeline.begin()) continue;
      point.cases += next[-1].cases;
      point.features = std::max(point.features, next[-1].features);
    }
  }
  return points;
}

void join_remarks(Report& report, const Report& run) {
  const std::string who =
      run.shards.empty() ? "the run on " + run.host : fmt::format("shard {}", run.shards[0].index);
  unite(report.notes, run.notes);
  unite(report.bad_files, run.bad_files);
  for (const std::string& error : run.errors) report.errors.push_back(fmt::format("{}: {}", who, error));
  if (run.interrupted) report.notes.push_back(fmt::format("{} was stopped after {:.0f} s", who, run.seconds));
  const TargetInfo& info = run.target_info;
  if (info.version != report.target_info.version || info.commit != report.target_info.commit)
    report.notes.push_back(fmt::format("{} loaded another version: {} {}", who, info.version, info.commit));
}

}  // namespace

Report joined(std::span<const Report* const> reports) {
  Report report = *reports[0];
  report.findings.clear();
  report.former_findings.clear();
  report.errors.clear();
  for (const Report* run : reports.subspan(1)) {
    report.started = std::min(report.started, run->started);
    report.seconds = std::max(report.seconds, run->seconds);
    report.interrupted |= run->interrupted;
    report.allow_skip &= run->allow_skip;
    report.fail_fast |= run->fail_fast;
    intersect(report.deselected, run->deselected);
    report.shards.insert(report.shards.end(), run->shards.begin(), run->shards.end());
    join_by(report.entries, run->entries, &EntryReport::name, join_entry);
    join_by(report.sources, run->sources, &SourceCoverage::path,
            [](SourceCoverage& ours, const SourceCoverage& theirs) {
              intersect(ours.never_run, theirs.never_run);
            });
  }
  for (const Report* run : reports) join_remarks(report, *run);
  report.timeline = joined_timeline(reports);

  const int64_t count = report.shards.empty() ? 0 : report.shards[0].count;
  for (int64_t index = 1; index <= count; ++index) {
    if (std::ranges::count(report.shards, index, &Shard::index) == 0) report.missing_shards.push_back(index);
  }
  if (!report.missing_shards.empty()) {
    report.errors.push_back(fmt::format("missing: no report of shard{} {} of {}",
                                        report.missing_shards.size() > 1 ? "s" : "",
                                        fmt::join(report.missing_shards, ", "), count));
  }
  return report;
}

}  // namespace warpsift
