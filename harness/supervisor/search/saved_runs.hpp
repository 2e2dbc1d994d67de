#pragma once

#include <optional>

#include "harness/supervisor/storage/corpus.hpp"
#include "harness/supervisor/triage/investigation.hpp"

namespace warpsift {

/// The runs after which a case that failed only now and then is taken to pass.
inline constexpr int64_t runs_if_flaky = 500;

/// `--repeat`, or else once, and a few times on an entry point that does not promise the same bits each time.
int64_t usual_runs(const Session& session, std::size_t entry);

/// The last of a case's runs.
struct LastRun {
  Reply reply;
  int64_t attempts = 0;  ///< None if the case is outside the contract, which counts as declined.
};

/// Runs a case of the entry point's op up to `runs` times, under the plan that the worker follows.
LastRun run_until_failure(Worker& worker, std::size_t entry, const Case& value, int64_t runs,
                          double timeout_scale = 1);

/// Calls `run`, and calls it once more if the machine could not run the case.
LastRun with_retry(const std::function<LastRun()>& run);

/// Gives a saved case its usual runs, with a retry.
LastRun run_as_usual(const Session& session, Worker& worker, std::size_t entry, const Case& value);

/// A saved case that failed, and on which of its runs.
struct SavedFailure {
  FailingCase failing;
  int64_t attempts;
};

/// Called for a case inside the contract that the target declined or could not run.
using OnSkip = std::function<void(std::size_t entry, const Case& value, const Verdict& verdict)>;

/// Runs a saved case as usual if the entry point is of its op, and counts it in the report.
std::optional<SavedFailure> run_saved(Session& session, Worker& worker, std::size_t entry,
                                      const SavedCase& saved, const OnSkip& on_skip = nullptr);

}  // namespace warpsift
