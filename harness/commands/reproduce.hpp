// The subcommands that run saved cases again. Each throws InputError or CannotRun if it cannot begin.
#pragma once

#include <filesystem>

#include "harness/commands/selection.hpp"
#include "harness/commands/session.hpp"

namespace warpsift {

/// The exit code with which `git bisect run` skips a commit that cannot be judged.
inline constexpr int exit_skip_commit = 125;

struct ReplayOptions {
  RunOptions run;
  RerunOptions rerun;
};

/// Runs the cases without shrinking them.
Report replay(const Invocation& invocation, const ReplayOptions& options, const Selection& selection);

/// Shrinks a saved case if it fails.
Report shrink(const Invocation& invocation, ReplayOptions options, const TriageOptions& triage,
              const std::filesystem::path& file);

/// The exit code of `replay --bisect`: 1 if the case showed the finding that it stands for, 0 if it passed,
/// and 125 otherwise.
int bisect_status(const Task& task, const Report& report);

/// Replaces this process with a worker that runs the one case.
[[noreturn]] void replay_in_process(const Invocation& invocation, const ReplayOptions& options,
                                    const Task& task);

/// Writes a standalone repro of each case into the folder of `--out`. Returns the exit code.
int write_repros(const Invocation& invocation, const ReplayOptions& options, const Selection& selection);

}  // namespace warpsift
