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

/// What a gate does with a case that did not pass, as each job meets it.
struct Classifiers {
  std::function<Status(const FailingCase&)> failure;  ///< Gives a failure its status.
  OnSkip skip;
};

/// The generated cases of `check`, handed out in fixed batches. What it ends up with does not depend on how
/// many workers share them, or on which finishes first.
///
/// The cases run in rounds. An entry point's round ends early when it has lost many workers, because it has
/// probably failed by then. If its failures turn out to be excused, another round takes up the rest.
class BatchScheduler {
 public:
  /// `cases` says how many to run, by entry point.
  BatchScheduler(const Target& target, WorkerPool& workers, ReportBuilder& builder,
                 const std::vector<int64_t>& cases, Classifiers classifiers, bool fail_fast);

  /// Between rounds: holds back an entry point's cases from this index on, until it is given a later one.
  void hold_from(std::size_t entry, int64_t index) { lanes_[entry].held = index; }

  /// Runs batches on a worker until the round has none left. Each job calls it.
  void work(Worker& worker, const Jobs& jobs);

  int64_t batches_left() const;
  /// The cases of this round so far, which the report does not count yet. Any thread may ask.
  Tally uncounted();

  /// Call it when all jobs have ended. It adds the round's counts to the report, and returns each entry
  /// point's failures in the order of their cases. A sighting whose case has no op must get it from its
  /// index.
  std::vector<std::vector<FailingCase>> end_round();
  /// Ends an entry point's round before its first case. Any thread may call it.
  void pause(std::size_t entry);
  /// Begins another round for an entry point. False if it has no cases left or cannot usefully run them.
  bool resume(std::size_t entry);
  /// Replaces the outcome of a case whose failure was dismissed.
  void correct(std::size_t entry, int64_t index, std::optional<Outcome> outcome);

  /// A line for each case, with its entry point, index, outcome, check and rule.
  std::string verdict_lines() const;
  /// How an entry point's first cases ended.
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
    int64_t allowance = 0;  ///< The round ends when its setbacks add up to this.
    std::map<int64_t, int64_t> penalties;          ///< By index, what a lost worker or a hang cost.
    std::map<int64_t, FailingCase> failing_cases;  ///< Of this round.
    std::map<int64_t, std::pair<Check, std::string>> broken_rules;  ///< Of all rounds.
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
