#include <algorithm>

#include "harness/commands/reproduce.hpp"
#include "harness/run/cases.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/triage/triage.hpp"
#include "harness/supervisor/workers/jobs.hpp"
#include "model/errors.hpp"
#include "model/run_verdict.hpp"

namespace warpsift {
namespace {

/// Runs the tasks, and hands each failure to `on_failure`.
Report run_tasks(Session& session, const RerunOptions& rerun, const Selection& selection,
                 const std::function<void(const SavedFailure&)>& on_failure) {
  session.builder.edit([&](Report& report) { report.bad_files = selection.bad_files; });
  const SavedRunOptions options{.rerun = rerun, .notes_outside_cases = true};
  Jobs jobs(session.builder, [] { return ""; });
  jobs.run(1, [&](int) {
    const std::unique_ptr<Worker> worker = session.workers.take();
    for (const Task& task : selection.tasks) {
      for (const std::size_t entry : task.entries_in(session.target)) {
        if (jobs.stopping()) return;
        if (const auto failed = run_saved(session.builder, *worker, entry, task.saved, options))
          on_failure(*failed);
      }
    }
  });
  return session.builder.snapshot();
}

}  // namespace

Report replay(const Invocation& invocation, const ReplayOptions& options, const Selection& selection) {
  Session session(invocation, options.run, options.rerun.sanitize);
  Filing filing(session.target.plan(), session.builder, session.replays);
  return run_tasks(session, options.rerun, selection, [&](const SavedFailure& failed) {
    filing.file(failed.failing, {failed.failing.value, failed.failing.failure, failed.attempts, 1});
  });
}

Report shrink(const Invocation& invocation, ReplayOptions options, const TriageOptions& triage,
              const std::filesystem::path& file) {
  const Selection selection{{{{file, load_case(file)}}}};
  std::vector<std::string>& ops = options.run.target.selection.ops;
  if (ops.empty()) ops = {selection.tasks[0].saved.value.op};
  Session session(invocation, options.run, options.rerun.sanitize);
  return run_tasks(session, options.rerun, selection,
                   [&](const SavedFailure& failed) { session.make_triage(triage).add(failed.failing); });
}

int bisect_status(const Task& task, const Report& report) {
  const std::string name = task.saved.file.stem();
  const auto is_same = [&](const Finding& finding) {
    if (task.finding) return finding.failure.same_kind(task.finding->failure);
    return name.size() != finding.id.size() || !looks_like_id(name) || name == finding.id;
  };
  if (std::ranges::any_of(report.findings, is_same)) return exit_findings;
  return report.findings.empty() && verdict_of(report).exit_code() == exit_clean ? exit_clean
                                                                                 : exit_skip_commit;
}

}  // namespace warpsift
