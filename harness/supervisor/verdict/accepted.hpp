#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/verdict/comparison.hpp"
#include "harness/supervisor/verdict/retest.hpp"

namespace warpsift {

/// The folder in which `accept` keeps findings: inside the corpus if one is named, and otherwise inside the
/// project.
std::filesystem::path accepted_folder(const CorpusOption& corpus, const std::filesystem::path& project);

/// The findings that a team has accepted.
///
/// An acceptance covers the finding with its id, and only for as long as its own case does not pass. Two bugs
/// with the same rule and traits have the same id, so an accepted finding also remembers the outcomes of a
/// sample of cases. A clear rise in the sample's failures reveals a second bug.
class Accepted {
 public:
  /// Reads the accepted findings of both the project and the corpus.
  Accepted(const CorpusOption& corpus, const std::filesystem::path& project,
           std::vector<std::string>& bad_files);

  bool empty() const { return records_.empty(); }
  /// Whether an accepted finding of this entry point breaks the same rule as `failure`.
  bool has_any_of(const std::string& entry, const Failure& failure) const;

  /// Runs the cases of the accepted findings whose entry points this run has, lists them in the report, and
  /// tells triage which acceptances still stand. `comparison`, if any, belongs to the same target.
  void retest(const Retester& retester, Worker& worker, ReportBuilder& builder, Triage& triage,
              Comparison* comparison = nullptr);
  const std::vector<Retest>& retests() const { return retests_; }

  /// The indices of an entry point's generated cases that passed when its findings were accepted.
  std::set<int64_t> passed_then(const Target& target, std::size_t entry) const;

  /// Call it when the search is over. It withdraws the acceptance of each finding whose rule is now broken by
  /// clearly more cases. Running one sample again may take `sample_time`.
  void check_for_rises(const Target& target, WorkerPool& workers, ReportBuilder& builder,
                       Seconds sample_time) const;

  /// Marks as accepted those of the report's findings that are accepted and could not be retested.
  void mark_untested(Report& report) const;

 private:
  std::vector<Record> records_;
  std::vector<Retest> retests_;
};

}  // namespace warpsift
