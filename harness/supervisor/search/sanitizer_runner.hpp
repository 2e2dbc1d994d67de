#pragma once

#include <deque>
#include <functional>

#include "harness/supervisor/search/seed_pool.hpp"
#include "harness/supervisor/triage/triage.hpp"

namespace warpsift {

/// Runs the seeds of a campaign under one tool of compute-sanitizer, and hands what the tool finds to triage.
///
/// The tool prints from another process, so its report is only certain to have arrived once the worker has
/// ended. Seeds therefore run in batches of one process each, and a batch with a report is bisected.
class SanitizerRunner {
 public:
  SanitizerRunner(std::unique_ptr<Worker> worker, ReportBuilder& builder, SeedPool& pool, Triage& triage,
                  Sanitizer tool);

  /// Runs each seed that enters the pool, until `over` returns true.
  void run(const std::function<bool()>& over);

  /// The number of an entry point's seeds that ran. Call it after `run` has returned.
  int64_t seeds_run(std::size_t entry) const { return seeds_run_[entry]; }

 private:
  struct Trial {
    /// The position after the last seed that ran. A trial stops at the first sign of a report.
    std::size_t ran = 0;
    std::optional<Verdict> verdict;
  };

  Trial try_seeds(std::size_t first, std::size_t end, const std::function<bool()>& over);
  /// Bisects a failed trial, until its last seed is the one that causes the failure.
  Trial narrow(Trial trial);
  Case case_of(const Seed& seed) const;
  void report(const Seed& seed, const Verdict& verdict);

  ReportBuilder& builder_;
  SeedPool& pool_;
  Triage& triage_;
  std::unique_ptr<Worker> worker_;
  std::deque<Seed> backlog_;
  std::vector<int64_t> seeds_run_;
};

}  // namespace warpsift
