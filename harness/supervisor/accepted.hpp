#pragma once

#include <set>

#include "harness/supervisor/comparison.hpp"
#include "harness/supervisor/retest.hpp"

namespace warpsift {

/// Where `accept` keeps findings: in the corpus if one is named, or else in the working folder.
std::filesystem::path accepted_folder(const Settings& settings);

/// A hash of the first `cases` generated cases of an entry point, and of all else that decides how a steady
/// target fares on them.
std::string sweep_digest(const Session& session, std::size_t entry, int64_t cases);

/// The findings that a team has accepted.
///
/// One is covered by its id, and only while its own case does not pass. An id cannot tell two bugs with the
/// same rule and traits apart, so a finding accepted from a `check` also remembers which cases passed then.
class Accepted {
 public:
  /// Reads those of the working folder and of the corpus.
  Accepted(const Settings& settings, std::vector<std::string>& bad_files);

  bool empty() const { return records_.empty(); }

  /// Runs the cases of those that belong to the session's entry points.
  void retest(Session& session, Worker& worker, Triage& triage, Comparison* comparison = nullptr);

  /// The ids of those whose case does not pass.
  std::set<std::string> standing() const;

  /// The indices of an entry point's generated cases that passed when its findings were accepted.
  std::set<int64_t> passed_then(const Session& session, std::size_t entry) const;

  /// Marks the findings that are covered, and lists the accepted ones that the run did not meet.
  void apply(Report& report, const std::filesystem::path& out) const;

 private:
  struct Tried {
    Retest retest;
    Status against_baseline = Status::none;
  };

  std::vector<Record> records_;
  std::vector<Tried> tried_;
};

}  // namespace warpsift
