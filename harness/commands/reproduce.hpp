// The subcommands for whoever gets a finding. Each throws InputError or CannotRun if it cannot begin.
#pragma once

#include "harness/commands/selection.hpp"

namespace warpsift {

/// What `git bisect run` takes for a commit that cannot be judged.
inline constexpr int exit_skip_commit = 125;

/// Runs the cases as they are.
Report replay(const Settings& settings, const Selection& selection);

/// Shrinks a saved case if it fails.
Report shrink(const Settings& settings, const std::filesystem::path& file);

/// For the replay of one case: 1 if it showed the finding that it stands for, 0 if it passed, or else 125.
int bisect_status(const Task& task, const Report& report);

/// Turns this process into a worker that runs the one case.
[[noreturn]] void replay_in_process(const Settings& settings, const Task& task);

/// Writes a standalone repro of each case into the out folder. Returns the exit code.
int write_repros(const Settings& settings, const Selection& selection);

}  // namespace warpsift
