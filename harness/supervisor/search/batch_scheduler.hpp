#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "harness/supervisor/search/reach_log.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/workers/jobs.hpp"
#include "harness/supervisor/workers/worker_pool.hpp"

namespace warpsift {

/// The callbacks that a job makes as soon as it meets a case that did not pass.
struct Classifiers {
  std::function<Status(const FailingCase&)> failure;  ///< Gives a failure its provisional status.
  OnSkip skip;
};

/// Hands out the generated cases of `check` to workers in batches. The results do not depend on the number of
/// workers, or on which of them finishes first.
///
/// The cases run in rounds. An entry point's round ends early once it has lost many workers, because the run
/// is probably red by then. If its failures turn out to be excused, another round runs the remaining cases.
class BatchScheduler {
 public:
  /// `cases` gives the number of cases for each entry point. With `fail_fast`, a failure other than a hang
  /// ends the round of every entry point.
  BatchScheduler(const Target& target, WorkerPool& workers, ReportBuilder& builder,
                 const std::vector<int64_t>& cases, Classifiers classifiers, bool fail_fast);

  /// Holds back an entry point's cases from this index on, until a later index is set. Call it between
  /// rounds.
  void hold_from(std::size_t entry, int64_t index) { lanes_[entry].held = index; }

  /// Runs batches on a worker until the round has none left. Each job calls it.
  void work(Worker& worker, const Jobs& jobs);

  int64_t batches_left() const;
  /// The outcomes of this round so far, which the report does not count yet. Any thread may call it.
  Tally uncounted();

  /// Call it when all jobs have ended. It adds the round's counts to the report, and returns each entry
  /// point's failures in the order of their cases. If a failure's case has an empty op, the case was dropped
  /// to save memory and must be drawn again from its index.
  std::vector<std::vector<FailingCase>> end_round();
  /// Ends an entry point's round before its first case. Any thread may call it.
  void pause(std::size_t entry);
  /// Begins another round for an entry point. Returns false if it has no cases left, cannot run here, or has
  /// spent too long on timeouts.
  bool resume(std::size_t entry);
  /// Replaces the outcome of a case whose failure was dismissed.
  void correct(std::size_t entry, int64_t index, std::optional<Outcome> outcome);

  /// A line for each case, with its entry point, index, outcome, check and rule.
  std::string verdict_lines() const;
  /// The outcomes of an entry point's first cases.
  Outcomes outcomes(std::size_t entry) const;

 private:
  struct Batch {
    std::size_t entry;
    int64_t first;
    int64_t end;
  };
  struct Lane {
    std::vector<std::optional<Outcome>> outcomes;
    int64_t limit = 0;      ///< In this round, cases from here on are not run, and do not count if they were.
    int64_t counted = 0;    ///< The report counts the cases before this one.
    int64_t next = 0;       ///< The first case of the next batch.
    int64_t allowance = 0;  ///< The round ends when its penalties add up to this.
    std::map<int64_t, int64_t> penalties;  ///< The penalty of each lost worker or hang, by case index.
    std::map<int64_t, FailingCase> failing_cases;  ///< The failures of this round, by case index.
    /// The check and rule of each failure, in all rounds.
    std::map<int64_t, std::pair<Check, std::string>> broken_rules;
    bool entry_unusable = false;
    int64_t held = INT64_MAX;  ///< The first case that waits for a later stage.

    /// Where this round ends.
    int64_t end() const { return std::clamp(held, counted, limit); }
  };

  std::optional<Batch> next_batch();
  void run_batch(Worker& worker, Batch batch, const Jobs& jobs);
  void note_passes(std::size_t entry, int64_t first, int64_t end);
  void note_verdict(Worker& worker, std::size_t entry, int64_t index, const Reply& first_reply);
  void note_failure(Lane& lane, FailingCase failing);
  static void add_penalty(Lane& lane, int64_t index, int64_t cost);

  const Target& target_;
  WorkerPool& workers_;
  ReportBuilder& builder_;
  Classifiers classifiers_;
  bool fail_fast_;
  ReachLog reach_{target_};
  std::mutex mutex_;
  std::vector<Lane> lanes_;
  std::size_t turn_ = 0;
  Tally uncounted_;
};

}  // namespace warpsift
