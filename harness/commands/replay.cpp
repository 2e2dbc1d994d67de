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
Report run_tasks(const Settings& settings, const Selection& selection,
                 const std::function<void(Session&, const SavedFailure&)>& on_failure) {
  Session session(settings);
  session.record([&](Report& report) { report.bad_files = selection.bad_files; });
  Jobs jobs(session, [] { return ""; });
  jobs.run(1, [&](int) {
    const std::unique_ptr<Worker> worker = session.take_worker();
    for (const Task& task : selection.tasks) {
      for (const std::size_t entry : task.entries_in(session)) {
        if (jobs.stopping()) return;
        if (const auto failed = run_saved(session, *worker, entry, task.saved)) on_failure(session, *failed);
      }
    }
  });
  return session.snapshot();
}

}  // namespace

Report replay(const Settings& settings, const Selection& selection) {
  return run_tasks(settings, selection, [](Session& session, const SavedFailure& failed) {
    file_finding(session, failed.failing, {failed.failing.value, failed.failing.failure, failed.attempts, 1});
  });
}

Report shrink(const Settings& settings, const std::filesystem::path& file) {
  const Selection selection{{{{file, load_case(file)}}}};
  Settings narrowed = settings;
  if (narrowed.ops.empty()) narrowed.ops = {selection.tasks[0].saved.value.op};
  return run_tasks(narrowed, selection,
                   [](Session& session, const SavedFailure& failed) { Triage(session).add(failed.failing); });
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
