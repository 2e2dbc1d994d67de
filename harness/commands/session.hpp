#pragma once

#include "harness/supervisor/options.hpp"
#include "harness/supervisor/target/target.hpp"
#include "harness/supervisor/triage/replay_command.hpp"
#include "harness/supervisor/triage/triage.hpp"
#include "harness/supervisor/verdict/report_builder.hpp"
#include "harness/supervisor/workers/worker_pool.hpp"

namespace warpsift {

/// The options of every subcommand that opens a target.
struct RunOptions {
  TargetOptions target;
  WorkerOptions workers;
  CaseOptions cases;
  ReportOptions report;
};

/// Builds and owns the parts that a subcommand needs to run one target. Only subcommands see it: they pass
/// each of the supervisor's classes just the parts that it uses.
struct Session {
  /// Starts a first worker and reads the target's description. With `needs_sanitizer`, it also checks that
  /// compute-sanitizer can run. Throws InputError or CannotRun.
  Session(const Invocation& invocation, const RunOptions& options, bool needs_sanitizer = false);

  /// A triage that files its findings in this session's report.
  Triage make_triage(const TriageOptions& options, Comparison* comparison = nullptr);

  ReportBuilder builder;
  WorkerPool workers;
  Target target;
  ReplayCommands replays;
};

}  // namespace warpsift
