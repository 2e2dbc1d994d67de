#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/target/target.hpp"
#include "harness/supervisor/verdict/report_builder.hpp"

namespace warpsift {

/// Joins what the workers of a run have reached.
class ReachLog {
 public:
  explicit ReachLog(const Target& target) : target_(target), entries_(target.entry_count()) {}

  /// Takes in any reply, from any thread.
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

/// Adds a point to a campaign's timeline, which keeps its first and last and thins those between.
void extend_timeline(std::vector<CoveragePoint>& timeline, const CoveragePoint& point);

}  // namespace warpsift
