// A campaign among other nights: what is retested before it, and what is recorded after.
#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/accepted.hpp"
#include "harness/supervisor/history.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/jobs.hpp"
#include "harness/supervisor/saved_runs.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

/// Gives a shard a seed and a folder of its own. Of those that share `--out`, the first takes the folder.
void place_shard(Settings& settings) {
  const std::string index = std::to_string(settings.shard_index);
  settings.seed += settings.shard_index - 1;
  std::error_code taken;
  fs::create_symlink("shard-" + index, settings.out / ".claimed", taken);
  if (taken && fs::read_symlink(settings.out / ".claimed", taken) != "shard-" + index)
    settings.out /= "shard-" + index;
}

/// Files what an unreported case shows, after a run that was killed or beside one that is under way.
void adopt(Session& session, Worker& worker, Triage& triage, const SavedCase& saved) {
  const bool unshrunk = saved.file.filename().string().starts_with(unshrunk_prefix);
  bool failed_here = false;
  for (std::size_t entry = 0; entry < session.plan().entries.size(); ++entry) {
    const std::optional<SavedFailure> failed = run_saved(session, worker, entry, saved);
    if (!failed) continue;
    failed_here = true;
    if (unshrunk) {
      triage.add(failed->sighting);
    } else {
      file_finding(session, failed->sighting,
                   {saved.value, failed->sighting.failure, failed->attempts, 1, true}, 1);
    }
  }
  if (unshrunk && failed_here && !interrupted()) fs::remove(saved.file);
}

/// Runs the cases of earlier findings. The report holds those that are still open or have just been fixed.
Report retest_earlier(const Settings& settings, const History& history, Accepted& accepted) {
  Session session(settings);
  Triage triage(session);
  std::vector<Retest> retests;
  Jobs jobs(
      session, [] { return 0; }, [] { return "earlier findings"; });
  jobs.run(1, [&](int) {
    const std::unique_ptr<Worker> worker = session.take_worker();
    for (const auto& [id, record] : history.records()) {
      if (!record.value) continue;
      retests.push_back(jobs.stopping() ? not_retested(record) : retest(session, *worker, triage, record));
    }
    accepted.retest(session, *worker, triage);
    for (const SavedCase& saved : history.unreported()) {
      if (!jobs.stopping()) adopt(session, *worker, triage, saved);
    }
  });

  Report report = session.snapshot();
  for (const Retest& each : retests) {
    // A corpus may also serve targets with other entry points.
    const bool ours = each.record.target == settings.target ||
                      std::ranges::count(report.entries, each.finding.entry, &EntryReport::name) > 0;
    if (each.fails() || (ours && !each.record.devices.empty())) list_retested(report, each, settings.out);
  }
  return report;
}

void add_earlier(Report& report, const Report& earlier) {
  for (const Finding& finding : earlier.findings) {
    if (find_finding(report.findings, finding.id) == nullptr) report.findings.push_back(finding);
  }
  for (const Finding& finding : earlier.former_findings) {
    if (find_finding(report.findings, finding.id) == nullptr) report.former_findings.push_back(finding);
  }
  for (const std::string& error : earlier.errors) {
    if (!contains(report.errors, error)) report.errors.push_back(error);
  }
}

Report search(const Settings& settings, const History& history, Accepted& accepted) {
  if (history.records().empty() && history.unreported().empty() && accepted.empty()) return fuzz(settings);
  Report earlier = retest_earlier(settings, history, accepted);
  try {
    if (interrupted()) return earlier;
    Report report = fuzz(settings);
    add_earlier(report, earlier);
    return report;
  } catch (const Interrupted&) {
    earlier.interrupted = true;
    return earlier;
  }
}

}  // namespace

int night(Settings settings) {
  std::vector<std::string> bad_files;
  Accepted accepted(settings, bad_files);
  // The first failure may be one that does not block.
  if (!accepted.empty()) settings.fail_fast = false;
  settings.corpus = corpus_of(settings);
  if (settings.shard_count > 0) place_shard(settings);
  remove_stale_drafts(*settings.corpus);
  const History history(*settings.corpus, bad_files);
  settings.checkpoints = true;
  settings.open_findings = history.folder();

  std::array runs{Run{search(settings, history, accepted), settings.out}};
  Report& report = runs[0].report;
  for (const std::string& file : bad_files) {
    if (!contains(report.bad_files, file)) report.bad_files.push_back(file);
  }
  accepted.apply(report, settings.out);
  history.label(report, runs);
  // The history is told only of what a report has shown, and of a shard's only by `merge`.
  return conclude(report, settings.out, [&] {
    if (settings.shard_count == 0) history.save(report, runs);
  });
}

}  // namespace warpsift
