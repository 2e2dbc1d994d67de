#pragma once

#include <set>

#include "harness/supervisor/verdict/comparison.hpp"
#include "harness/supervisor/verdict/retest.hpp"

namespace warpsift {

/// Where `accept` keeps findings: in the corpus if one is named, or else in the project's folder.
std::filesystem::path accepted_folder(const Settings& settings);

/// The findings that a team has accepted.
///
/// One is covered by its id, and only while its own case does not pass. An id cannot tell two bugs with the
/// same rule and traits apart, so an accepted finding also remembers how a sample of cases ended.
class Accepted {
 public:
  /// Reads those of the project's folder and of the corpus.
  Accepted(const Settings& settings, std::vector<std::string>& bad_files);

  bool empty() const { return records_.empty(); }
  /// Whether one of them is of this entry point and breaks the failure's rule.
  bool has_any_of(const std::string& entry, const Failure& failure) const;

  /// Runs the cases of those that belong to the session's entry points, lists them in the report and tells
  /// triage which of them stand.
  void retest(Session& session, Worker& worker, Triage& triage, Comparison* comparison = nullptr);
  const std::vector<Retest>& retests() const { return retests_; }

  /// The indices of an entry point's generated cases that passed when its findings were accepted.
  std::set<int64_t> passed_then(const Session& session, std::size_t entry) const;

  /// Call it when the search is over. It withdraws the acceptance of findings whose rule is now broken by
  /// clearly more cases.
  void check_for_rises(Session& session) const;

  /// Marks the accepted ones among the findings that could not be retested.
  void mark_untested(Report& report) const;

 private:
  std::vector<Record> records_;
  std::vector<Retest> retests_;
};

}  // namespace warpsift
