// Running a given case, as opposed to a batch of generated ones.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "harness/supervisor/options.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/triage/failing_case.hpp"
#include "harness/supervisor/verdict/report_builder.hpp"

namespace warpsift {

/// A case whose failure was intermittent counts as passing only after this many runs.
inline constexpr int64_t runs_if_flaky = 500;

/// How often a saved case runs: as `--repeat` says, or else once if the contract promises repeatable results
/// and a few times if it does not.
int64_t usual_runs(const Contract& contract, const RerunOptions& rerun);

/// The last of several runs of one case.
struct LastRun {
  Reply reply;
  int64_t attempts = 0;  ///< It is 0 if the case is outside the contract, which counts as declined.
};

/// Runs a case up to `runs` times under the worker's plan, and stops when it fails or cannot run.
LastRun run_until_failure(Worker& worker, std::size_t entry, const Case& value, int64_t runs,
                          double timeout_scale = 1);

/// Calls `run`, and calls it once more if the machine could not run the case.
LastRun with_retry(const std::function<LastRun()>& run);

/// Gives a saved case its usual number of runs, with one retry. With `--sanitize` it runs under each tool.
LastRun run_as_usual(Worker& worker, std::size_t entry, const Case& value, const RerunOptions& rerun);

/// A saved case that failed, and the number of runs that it took to fail.
struct SavedFailure {
  FailingCase failing;
  int64_t attempts;
};

/// Called for a case inside the contract that the target declined or could not run.
using OnSkip = std::function<void(std::size_t entry, const Case& value, const Verdict& verdict)>;

/// How `run_saved` treats a case.
struct SavedRunOptions {
  RerunOptions rerun;
  /// Whether the report names a case that is outside the contract. The user wants to know that about a case
  /// that they asked for, but not about each case of a corpus that serves many targets.
  bool notes_outside_cases = false;
  OnSkip on_skip;
};

/// Runs a saved case as usual and counts it in the report, if the entry point implements the case's op.
std::optional<SavedFailure> run_saved(ReportBuilder& builder, Worker& worker, std::size_t entry,
                                      const SavedCase& saved, const SavedRunOptions& options);

}  // namespace warpsift
