#include <fmt/core.h>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/saved_runs.hpp"
#include "harness/supervisor/sweep.hpp"
#include "harness/supervisor/triage.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

constexpr int64_t default_cases = 1000;

}  // namespace

Report check(const Settings& settings) {
  if (settings.corpus && !std::filesystem::is_directory(*settings.corpus)) {
    throw InputError(fmt::format("--corpus: {}: no such folder", settings.corpus->string()));
  }
  std::vector<std::string> bad_files;
  const std::vector<SavedCase> saved = load_regression_cases(settings, bad_files);
  Session session(settings);
  session.record([&](Report& report) { report.bad_files = bad_files; });

  const std::size_t entries = session.plan().entries.size();
  std::vector<int64_t> cases;
  for (std::size_t entry = 0; entry < entries; ++entry) {
    cases.push_back(settings.cases.value_or(session.offer(entry).cases.value_or(default_cases)));
  }
  Sweep sweep(session, cases);

  std::vector<std::vector<Sighting>> saved_failures(entries);
  std::atomic<std::size_t> next_entry = 0;
  Jobs running(
      session, [&] { return sweep.cases_done(); }, [&] { return "of " + with_commas(sweep.cases_wanted()); });
  running.run(static_cast<int>(std::clamp<int64_t>(sweep.batches(), 1, session.jobs())), [&](int) {
    const std::unique_ptr<Worker> worker = session.take_worker();
    for (std::size_t entry = next_entry++; entry < entries; entry = next_entry++) {
      for (const SavedCase& each : saved) {
        if (running.stopping()) return;
        if (auto failed = run_saved(session, *worker, entry, each))
          saved_failures[entry].push_back(failed->sighting);
      }
    }
    sweep.work(*worker, running);
  });
  const std::vector<std::vector<Sweep::Group>> groups = sweep.conclude();

  // Each entry point's failures are taken in order, so that the findings do not depend on the number of jobs.
  Triage triage(session);
  next_entry = 0;
  Jobs shrinking(
      session, [&] { return sweep.cases_done(); }, [] { return "shrinking"; });
  shrinking.run(session.jobs(), [&](int) {
    for (std::size_t entry = next_entry++; entry < entries; entry = next_entry++) {
      for (const Sighting& sighting : saved_failures[entry]) triage.add(sighting);
      for (const Sweep::Group& group : groups[entry]) triage.add(group.first, std::ssize(group.indices));
    }
  });

  if (settings.verdicts) write_file(*settings.verdicts, sweep.verdict_lines());
  return session.finish(true);
}

}  // namespace warpsift
