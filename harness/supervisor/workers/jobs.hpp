#pragma once

#include <atomic>
#include <functional>

#include "harness/supervisor/verdict/report_builder.hpp"

namespace warpsift {

/// Threads that each drive a worker, while the calling thread shows their progress.
class Jobs {
 public:
  /// `status` gives the end of the progress line. `cases_so_far` counts the cases where the report's own
  /// count lags behind. Both are called on the thread that calls `run`.
  Jobs(ReportBuilder& builder, std::function<std::string()> status,
       std::function<Tally()> cases_so_far = nullptr)
      : builder_(builder), cases_so_far_(std::move(cases_so_far)), status_(std::move(status)) {}

  /// Runs `job` on `count` threads and waits for them. An exception in a job stops the other jobs and is
  /// recorded in the report, except that WrongTree is rethrown.
  void run(int count, const std::function<void(int)>& job);

  /// Whether jobs should end now.
  bool stopping() const;

 private:
  ReportBuilder& builder_;
  std::function<Tally()> cases_so_far_;
  std::function<std::string()> status_;
  std::atomic<bool> broken_{false};
};

}  // namespace warpsift
