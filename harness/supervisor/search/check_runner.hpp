#pragma once

#include "harness/supervisor/search/batch_scheduler.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/triage/triage.hpp"

namespace warpsift {

/// Runs the cases of `check` on one target: first the saved ones, and then the generated ones.
class CheckRunner {
 public:
  /// `cases` gives the number of cases to generate for each entry point. An entry point with an empty
  /// optional runs nothing, not even saved cases. `saved` must outlive this object.
  CheckRunner(const Target& target, WorkerPool& workers, ReportBuilder& builder,
              const std::vector<std::optional<int64_t>>& cases, const std::vector<SavedCase>& saved,
              const Classifiers& classifiers, bool fail_fast);

  /// Runs a round of cases, and counts them in the report.
  void run() { run(cases_); }
  /// The same, but only up to the given number of generated cases for each entry point. An empty optional
  /// leaves the entry point out.
  void run(const std::vector<std::optional<int64_t>>& stage);

  /// The failures that have not been triaged, by entry point.
  const std::vector<std::vector<FailingCase>>& failures() const { return failures_; }
  /// Triages one of those failures ahead of the others.
  void triage_now(Triage& triage, std::size_t entry, std::size_t failure);

  /// Whether a failure that has not been triaged has this provisional status.
  bool has_failure(Status status) const;

  /// Triages the failures so far whose provisional status is in `statuses`, in that order, and forgets the
  /// others.
  void triage(Triage& triage, const std::vector<Status>& statuses);

  /// Prepares another round for the entry points that were stopped early and that `wanted` picks. Returns
  /// false if there are none.
  bool resume(const std::function<bool(const Report&, std::size_t entry)>& wanted);

  const BatchScheduler& batches() const { return batches_; }

 private:
  struct Progress {
    std::size_t saved = 0;  ///< The number of saved cases that have been dealt with.
    bool paused = false;    ///< A saved case timed out, which ends the round.
  };

  void run_saved_cases(Worker& worker, const Jobs& jobs, const std::vector<std::optional<int64_t>>& stage);
  void hand_over(Triage& triage, FailingCase& failing);

  const Target& target_;
  WorkerPool& workers_;
  ReportBuilder& builder_;
  std::vector<std::optional<int64_t>> cases_;
  const std::vector<SavedCase>& saved_;
  Classifiers classifiers_;
  BatchScheduler batches_;
  std::atomic<std::size_t> next_saved_entry_{0};
  std::vector<Progress> progress_;  // By entry point, as `failures_` is.
  std::vector<std::vector<FailingCase>> failures_;
  int64_t planned_ = 0;
};

}  // namespace warpsift
