// The `fuzz` command: a campaign, with the retests that come before it and the records that come after it.
#include <fmt/format.h>

#include <algorithm>
#include <array>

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

/// A symbolic link in `--out` that names the shard which has claimed the folder.
constexpr const char* claim_link = ".claimed";

std::string shard_name(const NightOptions& night) { return fmt::format("shard-{}", night.shard_index); }

/// Gives a shard its own seed and folder. If several shards share `--out`, the first one claims that folder
/// and the others use subfolders.
void place_shard(RunOptions& run, const NightOptions& night) {
  run.cases.seed += night.shard_index - 1;
  fs::path& out = run.report.out;
  std::error_code taken;
  fs::create_symlink(shard_name(night), out / claim_link, taken);
  out = taken && !fs::is_symlink(out / claim_link) ? out / shard_name(night) : fuzz_report_folder(out, night);
}

/// One run of `fuzz` on an open target.
class FuzzRun {
 public:
  FuzzRun(const Invocation& invocation, const FuzzOptions& options, const History& history,
          Accepted& accepted)
      : options_(options),
        history_(history),
        accepted_(accepted),
        rerun_{.sanitize = options.campaign.sanitize},
        session_(invocation, options.run, options.campaign.sanitize),
        triage_(session_.make_triage(options.triage)) {
    builder_.enable_checkpoints();
    builder_.edit([&](Report& report) {
      report.fail_fast = options.campaign.fail_fast;
      report.night = options.night.name;
      if (options.night.is_shard()) report.shards = {{options.night.shard_index, options.night.shard_count}};
    });
    triage_.on_blocking_timeout([this](std::size_t entry) {
      workers_.fuzzing_timeouts().note_confirmed_hang(entry);
      builder_.note(entry, "once its hang was confirmed, its calls had a shorter timeout");
    });
  }

  Report run() {
    retest_earlier_findings();
    try {
      if (!interrupted())
        run_campaign(target_, workers_, builder_, triage_, *options_.corpus, options_.campaign);
    } catch (const Interrupted&) {
      // The report is still written, and says that the run was interrupted.
    }
    const Seconds sample_time = options_.triage.shrink_time;
    sample_failing_entries(target_, workers_, builder_, sample_time, options_.campaign.max_cases);
    accepted_.check_for_rises(target_, workers_, builder_, sample_time);
    Report report = builder_.snapshot();
    settle_retested(report);
    accepted_.mark_untested(report);
    return report;
  }

 private:
  /// Runs the cases of earlier findings, and lists those that are still open or have just been fixed.
  void retest_earlier_findings() {
    if (history_.records().empty() && history_.unreported().empty() && accepted_.empty()) return;
    const Retester retester(target_, session_.replays, rerun_);
    Jobs jobs(builder_, [] { return "earlier findings"; });
    std::vector<Retest> retests;
    for (const auto& [id, record] : history_.records()) {
      if (record.value) retests.push_back(not_retested(record, "the run ended first"));
    }
    jobs.run(1, [&](int) {
      workers_.with_spare([&](Worker& worker) {
        accepted_.retest(retester, worker, builder_, triage_);
        for (Retest& each : retests) {
          if (!jobs.stopping()) each = retester.run(worker, each.record);
        }
      });
    });
    for (const Retest& each : retests) {
      if (each.fails() || (is_ours(each.record) && !each.record.devices.empty()))
        list_retested(builder_, triage_, each);
    }
    jobs.run(1, [&](int) {
      for (const Retest& each : accepted_.retests()) triage_other_failure(triage_, each);
      for (const Retest& each : retests) triage_other_failure(triage_, each);
      for (const SavedCase& saved : history_.unreported()) {
        if (!jobs.stopping()) file_unreported(saved);
      }
    });
  }

  /// Whether a record belongs to this target. The corpus may also serve targets with other entry points.
  bool is_ours(const Record& record) const {
    const auto is_its_entry = [&](const DescribedEntry& each) {
      return each.entry.name == record.finding.entry;
    };
    return record.target == target_.name() || std::ranges::any_of(target_.described_entries(), is_its_entry);
  }

  /// Runs a finding's case that has no record yet, because the run that saved it was killed or is still under
  /// way, and files what it shows.
  void file_unreported(const SavedCase& saved) {
    const bool unshrunk = saved.file.filename().string().starts_with(unshrunk_prefix);
    bool failed_here = false;
    for (std::size_t entry = 0; entry < target_.entry_count(); ++entry) {
      if (saved.value.op != target_.entry(entry).op->spec.name) continue;
      LastRun last;
      workers_.with_spare([&](Worker& worker) { last = run_as_usual(worker, entry, saved.value, rerun_); });
      const std::optional<Failure>& failure = last.reply.verdict->failure;
      if (!failure) continue;
      failed_here = true;
      if (unshrunk) {
        triage_.add_extra(entry, saved.value, *failure);
      } else {
        triage_.add_minimised(entry, saved.value, *failure, last.attempts);
      }
    }
    if (unshrunk && failed_here && !interrupted()) fs::remove(saved.file);
  }

  const FuzzOptions& options_;
  const History& history_;
  Accepted& accepted_;
  RerunOptions rerun_;
  Session session_;
  Target& target_ = session_.target;
  WorkerPool& workers_ = session_.workers;
  ReportBuilder& builder_ = session_.builder;
  Triage triage_;
};

}  // namespace

fs::path fuzz_report_folder(const fs::path& out, const NightOptions& night) {
  std::error_code unclaimed;
  const fs::path owner = fs::read_symlink(out / claim_link, unclaimed);
  const bool claimed_by_another = night.is_shard() && !unclaimed && owner != shard_name(night);
  return claimed_by_another ? out / shard_name(night) : out;
}

int fuzz(const Invocation& invocation, FuzzOptions options) {
  std::vector<std::string> bad_files;
  Accepted accepted(options.corpus, invocation.project, bad_files);
  // The first failure may belong to an accepted finding, so it must not end the run.
  if (!accepted.empty()) options.campaign.fail_fast = false;
  const fs::path& out = options.run.report.out;
  options.corpus = fuzzing_corpus(options.corpus, out);
  if (options.night.is_shard()) place_shard(options.run, options.night);
  remove_stale_drafts(*options.corpus);
  const History history(*options.corpus, bad_files);
  options.triage.open_findings = history.folder();

  std::array runs{Run{FuzzRun(invocation, options, history, accepted).run(), out}};
  Report& report = runs[0].report;
  for (const std::string& file : bad_files) {
    if (!contains(report.bad_files, file)) report.bad_files.push_back(file);
  }
  history.label(report, runs);
  // The history learns of a finding only once a report has shown it. For a shard, `merge` updates it.
  return conclude(report, out, [&] {
    if (!options.night.is_shard()) history.save(report, runs);
  });
}

}  // namespace warpsift
