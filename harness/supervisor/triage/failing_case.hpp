// A failure on its way to becoming a finding.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/shared/plan.hpp"
#include "harness/supervisor/workers/worker.hpp"
#include "model/report.hpp"

namespace warpsift {

/// A case that failed once, with what is known about the run in which it did.
struct FailingCase {
  std::size_t entry = 0;
  Case value;
  Failure failure;
  Traits traits;
  int64_t index = -1;  ///< Its index if `check` generated it, in which case RapidCheck can shrink it.
  std::vector<Origin> earlier;   ///< The cases that the entry point had run before it in the same process.
  double seconds = 0;            ///< The time since the run began.
  int64_t cases = 0;             ///< The number of cases that the entry point had run, this one included.
  Status status = Status::none;  ///< Its provisional status, judged from a single run.
  /// For a hang: earlier cases that together make at least as many calls as the process had made.
  std::vector<Origin> long_history;
};

/// Describes the failure of a case on one of the plan's entry points, `elapsed` into the run.
FailingCase failing_case(const Plan& plan, std::size_t entry, Case value, Failure failure, Seconds elapsed);

/// Describes the failure that a worker has just reported or died of. The case and the ones before it are read
/// from the worker's status page.
FailingCase failing_case_in(Worker& worker, Failure failure, Seconds elapsed);

/// A failure after it has been run again, and possibly shrunk.
struct Evidence {
  Case value;
  Failure failure;
  int64_t attempts = 0;    ///< How often the case was run again.
  int64_t reproduced = 0;  ///< How many of those runs failed.
  bool minimised = false;
  Status status = Status::none;
  std::vector<std::string> passes_with;  ///< The contract settings under which the case passes.

  bool flaky() const { return reproduced < attempts; }
};

/// The result of running a failing case again, when its failure proved not to be the kernel's.
struct Dismissal {
  /// How the case ended when it was run again. It is empty if an interrupt came first.
  std::optional<Outcome> outcome;
  bool slow = false;  ///< The case again took much of the timeout, which explains why it timed out.
};

}  // namespace warpsift
