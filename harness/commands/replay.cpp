#include <fmt/core.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/run/cases.hpp"
#include "harness/supervisor/jobs.hpp"
#include "harness/supervisor/saved_runs.hpp"
#include "harness/supervisor/target_command.hpp"
#include "harness/supervisor/triage.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

/// A case to run, on one entry point or on all of its op.
struct Task {
  SavedCase saved;
  std::string entry;
};

/// Runs the tasks, and hands each failure to `on_failure`.
Report run_tasks(Settings settings, const std::vector<Task>& tasks, const std::vector<std::string>& bad_files,
                 const std::function<void(Session&, const SavedFailure&)>& on_failure) {
  if (settings.ops.empty()) {
    for (const Task& task : tasks) {
      if (!contains(settings.ops, task.saved.value.op)) settings.ops.push_back(task.saved.value.op);
    }
  }
  Session session(settings);
  session.record([&](Report& report) { report.bad_files = bad_files; });
  Jobs jobs(
      session, [&] { return session.record([](const Report& report) { return report.total().cases; }); },
      [] { return ""; });
  jobs.run(1, [&](int) {
    const std::unique_ptr<Worker> worker = session.take_worker();
    for (const Task& task : tasks) {
      for (std::size_t entry = 0; entry < session.plan().entries.size() && !jobs.stopping(); ++entry) {
        if (!task.entry.empty() && task.entry != session.plan().entries[entry].name) continue;
        if (const auto failed = run_saved(session, *worker, entry, task.saved)) on_failure(session, *failed);
      }
    }
  });
  return session.finish(false);
}

/// Takes from a report the flags that the user left out.
void adopt_flags(Settings& settings, GivenFlags given, const Report& report, const fs::path& file) {
  if (!given.seed) settings.seed = report.seed;
  if (given.target && settings.target != report.target) return;
  // A report may come from anyone, so it must not choose code to run.
  const TargetKind kind = kind_of_target(report.target);
  const bool names_code =
      kind != TargetKind::bundled && (kind != TargetKind::library || contains(report.target, '@'));
  if (!given.target && names_code) {
    throw InputError(fmt::format("{}: target: \"{}\" is code on disk; name it with --target to run it",
                                 file.string(), report.target));
  }
  settings.target = report.target;
  if (settings.overrides.empty()) settings.overrides = report.overrides;
}

void add_findings(std::vector<Task>& tasks, Settings& settings, GivenFlags given, const fs::path& file,
                  const Json& json) {
  std::error_code absent;
  if (fs::equivalent(file, settings.out / "report.json", absent)) {
    throw InputError(
        fmt::format("--out: the replay's report would replace {}; choose another folder", file.string()));
  }
  const auto report = parse_as<Report>(json, file.string());
  adopt_flags(settings, given, report, file);
  for (const Finding& finding : report.findings) {
    const fs::path case_file = file.parent_path() / finding.case_file;
    tasks.push_back(
        {{case_file, load_case(case_file)}, settings.target == report.target ? finding.entry : ""});
  }
}

}  // namespace

Report replay(Settings settings, GivenFlags given, const std::vector<fs::path>& paths) {
  std::vector<Task> tasks;
  std::vector<std::string> bad_files;
  for (const fs::path& path : paths) {
    if (fs::is_directory(path)) {
      for (SavedCase& saved : load_cases(path, bad_files)) tasks.push_back({std::move(saved)});
    } else if (const Json json = read_json(path); json.contains("findings")) {
      add_findings(tasks, settings, given, path, json);
    } else {
      tasks.push_back({{path, parse_case(json, path.string())}});
    }
  }
  if (tasks.empty())
    throw InputError(bad_files.empty() ? paths[0].string() + ": holds no case to replay" : bad_files[0]);

  return run_tasks(settings, tasks, bad_files, [](Session& session, const SavedFailure& failed) {
    file_finding(session, failed.sighting,
                 {failed.sighting.value, failed.sighting.failure, failed.attempts, 1}, 1);
  });
}

Report shrink(Settings settings, const fs::path& file) {
  return run_tasks(
      std::move(settings), {{{file, load_case(file)}}}, {},
      [](Session& session, const SavedFailure& failed) { Triage(session).add(failed.sighting); });
}

}  // namespace warpsift
