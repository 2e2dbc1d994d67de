#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "harness/supervisor/investigation.hpp"
#include "harness/supervisor/jobs.hpp"
#include "harness/supervisor/reach_log.hpp"

namespace warpsift {

/// The generated cases of `check`, handed out in fixed batches. What it ends up with does not depend on how
/// many workers share them, or on which finishes first.
class Sweep {
 public:
  /// Failures of one kind and status, and with the same traits.
  struct Group {
    Sighting first;
    std::vector<int64_t> indices;
  };

  /// Gives a failure its status, as each job meets it.
  using Screen = std::function<Status(const Sighting&)>;

  /// `cases` says how many to run, by entry point.
  Sweep(Session& session, const std::vector<int64_t>& cases, Screen screen = nullptr);

  /// Runs batches on a worker until none is left. Each job calls it.
  void work(Worker& worker, const Jobs& jobs);

  int64_t cases_wanted() const;
  int64_t cases_done() const { return done_; }
  int64_t batches() const;

  /// When all jobs have ended: adds the counts to the report, and returns each entry point's groups, earliest
  /// first.
  std::vector<std::vector<Group>> conclude();
  /// After that: a line for each case, with its entry point, index, outcome, check and rule.
  std::string verdict_lines() const;
  /// Likewise: which of an entry point's cases passed, without the digest.
  Outcomes outcomes(std::size_t entry) const;
  /// Likewise: how far an entry point got, if its setbacks ended it early.
  std::string shortfall(std::size_t entry) const;

 private:
  struct Batch {
    std::size_t entry;
    int64_t first;
    int64_t end;
  };
  struct Lane {
    std::vector<std::optional<Outcome>> outcomes;
    int64_t limit = 0;                ///< Cases from here on are not run, and do not count if they were.
    std::map<int64_t, int> setbacks;  ///< By index, what a lost worker or a hang cost.
    std::map<std::string, Group> groups;
  };

  std::optional<Batch> next_batch();
  void run_batch(Worker& worker, Batch batch, const Jobs& jobs);
  void note_passes(std::size_t entry, int64_t first, int64_t end);
  void note_verdict(Worker& worker, std::size_t entry, int64_t index, const Reply& reply);

  Session& session_;
  Screen screen_;
  ReachLog reach_{session_};
  std::mutex mutex_;
  std::vector<Lane> lanes_;
  int64_t next_batch_ = 0;
  std::atomic<int64_t> done_{0};
};

}  // namespace warpsift
