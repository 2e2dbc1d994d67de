// A campaign among other nights: what is retested before it, and what is recorded after.
#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/storage/history.hpp"
#include "harness/supervisor/verdict/accepted.hpp"
#include "harness/supervisor/verdict/sample.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "harness/supervisor/workers/jobs.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

namespace fs = std::filesystem;

constexpr const char* claim_link = ".claimed";

std::string shard_name(const Settings& settings) { return fmt::format("shard-{}", settings.shard_index); }

/// Gives a shard a seed and a folder of its own. Of those that share `--out`, the first takes the folder.
void place_shard(Settings& settings) {
  settings.seed += settings.shard_index - 1;
  std::error_code taken;
  fs::create_symlink(shard_name(settings), settings.out / claim_link, taken);
  settings.out = taken && !fs::is_symlink(settings.out / claim_link) ? settings.out / shard_name(settings)
                                                                     : folder_of_night(settings);
}

/// Files what an unreported case shows, after a run that was killed or beside one that is under way.
void adopt(Session& session, Triage& triage, const SavedCase& saved) {
  const bool unshrunk = saved.file.filename().string().starts_with(unshrunk_prefix);
  bool failed_here = false;
  for (std::size_t entry = 0; entry < session.plan().entries.size(); ++entry) {
    if (saved.value.op != session.plan().entries[entry].op->spec.name) continue;
    LastRun last;
    session.with_spare_worker(
        [&](Worker& worker) { last = run_as_usual(session, worker, entry, saved.value); });
    if (!last.reply.verdict->failure) continue;
    failed_here = true;
    const FailingCase failing = failing_case(session, entry, saved.value, *last.reply.verdict->failure);
    if (unshrunk) {
      triage.add_extra(failing);
    } else {
      triage.add_minimised(failing, last.attempts);
    }
  }
  if (unshrunk && failed_here && !interrupted()) fs::remove(saved.file);
}

/// Runs the cases of earlier findings, and lists those that are still open or have just been fixed.
void retest_earlier(Session& session, Triage& triage, const History& history, Accepted& accepted) {
  if (history.records().empty() && history.unreported().empty() && accepted.empty()) return;
  Jobs jobs(session, [] { return "earlier findings"; });
  std::vector<Retest> retests;
  for (const auto& [id, record] : history.records()) {
    if (record.value) retests.push_back(not_retested(record, "the run ended first"));
  }
  jobs.run(1, [&](int) {
    session.with_spare_worker([&](Worker& worker) {
      accepted.retest(session, worker, triage);
      for (Retest& each : retests) {
        if (!jobs.stopping()) each = retest(session, worker, each.record);
      }
    });
  });

  for (const Retest& each : retests) {
    // A corpus may also serve targets with other entry points.
    const auto is_its = [&](const DescribedEntry& described) {
      return described.entry.name == each.finding.entry;
    };
    const bool ours = each.record.target == session.settings().target ||
                      std::ranges::any_of(session.described_entries(), is_its);
    if (each.fails() || (ours && !each.record.devices.empty())) list_retested(session, triage, each);
  }
  jobs.run(1, [&](int) {
    for (const Retest& each : accepted.retests()) triage_other_failure(session, triage, each);
    for (const Retest& each : retests) triage_other_failure(session, triage, each);
    for (const SavedCase& saved : history.unreported()) {
      if (!jobs.stopping()) adopt(session, triage, saved);
    }
  });
}

Report search(const Settings& settings, const History& history, Accepted& accepted) {
  Session session(settings);
  Triage triage(session);
  retest_earlier(session, triage, history, accepted);
  try {
    if (!interrupted()) fuzz(session, triage);
  } catch (const Interrupted&) {
    // The report says so.
  }
  sample_failing_entries(session);
  accepted.check_for_rises(session);
  Report report = session.snapshot();
  settle_retested(report);
  accepted.mark_untested(report);
  return report;
}

}  // namespace

fs::path folder_of_night(const Settings& settings) {
  std::error_code unclaimed;
  const fs::path owner = fs::read_symlink(settings.out / claim_link, unclaimed);
  const bool others = settings.shard_count > 0 && !unclaimed && owner != shard_name(settings);
  return others ? settings.out / shard_name(settings) : settings.out;
}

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
  history.label(report, runs);
  // The history is told only of what a report has shown, and of a shard's only by `merge`.
  return conclude(report, settings.out, [&] {
    if (settings.shard_count == 0) history.save(report, runs);
  });
}

}  // namespace warpsift
