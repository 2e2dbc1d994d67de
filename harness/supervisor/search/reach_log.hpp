#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/target/target.hpp"
#include "harness/supervisor/verdict/report_builder.hpp"

namespace warpsift {

/// Collects the coverage that the workers of a run report: situations, launch signatures and source lines.
class ReachLog {
 public:
  explicit ReachLog(const Target& target) : target_(target), entries_(target.entry_count()) {}

  /// Records the coverage in a reply, if it has any. Any thread may call it.
  void add(const Reply& reply);

  /// Puts the situations, the count of signatures and the source lines in the report.
  void publish(ReportBuilder& builder);

 private:
  struct Buckets {
    std::set<int64_t> seen;
    bool counted = false;
  };
  struct File {
    std::set<int64_t> lines;
    std::set<int64_t> run;
  };

  void describe(std::size_t entry, EntryReport& line) const;
  std::vector<SourceCoverage> sources() const;

  const Target& target_;
  std::mutex mutex_;
  std::vector<std::map<std::string, Buckets>> entries_;
  std::map<std::string, File> files_;
  std::string obstacle_;
};

/// Adds a point to a campaign's timeline. The timeline keeps its first and last points, and thins out those
/// between.
void extend_timeline(std::vector<CoveragePoint>& timeline, const CoveragePoint& point);

}  // namespace warpsift
