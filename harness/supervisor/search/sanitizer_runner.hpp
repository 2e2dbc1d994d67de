#pragma once

#include <deque>
#include <functional>

#include "harness/supervisor/search/seed_pool.hpp"
#include "harness/supervisor/triage/triage.hpp"

namespace warpsift {

/// Sends the seeds of a campaign through one tool of compute-sanitizer, and what it finds to triage.
///
/// The tool prints from another process, so a report is certain to be there only once the worker has ended.
/// Seeds therefore run in batches, a process each, and a batch with a report is bisected.
class SanitizerRunner {
 public:
  SanitizerRunner(std::unique_ptr<Worker> worker, ReportBuilder& builder, SeedPool& pool, Triage& triage,
                  Sanitizer tool);

  /// Follows the pool until `over`.
  void run(const std::function<bool()>& over);

  /// After that: how many seeds of an entry point it ran.
  int64_t seeds_run(std::size_t entry) const { return seeds_run_[entry]; }

 private:
  struct Trial {
    std::size_t ran = 0;  ///< It stops early at the first sign of a report.
    std::optional<Verdict> verdict;
  };

  Trial try_seeds(std::size_t first, std::size_t end, const std::function<bool()>& over);
  /// Narrows a trial with a failure to the shortest run of seeds that has one.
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
