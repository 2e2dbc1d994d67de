#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/accepted.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/survey.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

constexpr int64_t default_cases = 1000;
constexpr const char* baseline_folder = "baseline";

std::unique_ptr<Session> open_baseline(const Session& target) {
  Settings settings = target.settings();
  settings.target = *settings.baseline;
  settings.out /= baseline_folder;
  settings.checkpoints = false;
  // It may lack what the change adds.
  settings.ops.clear();
  settings.entries.clear();
  try {
    return std::make_unique<Session>(settings);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--baseline: {}", error.what()));
  } catch (const CannotRun& error) {
    throw CannotRun(fmt::format("--baseline: {}", error.what()));
  }
}

int64_t cases_of(const std::vector<Finding>& findings, Status status) {
  int64_t cases = 0;
  for (const Finding& finding : findings) cases += finding.status == status ? finding.count : 0;
  return cases;
}

class Gate {
 public:
  Gate(const Settings& settings, Accepted accepted, std::vector<SavedCase> saved)
      : accepted_(std::move(accepted)), saved_(std::move(saved)), session_(settings) {
    if (settings.baseline) {
      baseline_ = open_baseline(session_);
      comparison_ = std::make_unique<Comparison>(session_, *baseline_);
    }
    for (std::size_t entry = 0; entry < entries(); ++entry)
      cases_.emplace_back(settings.cases.value_or(session_.offer(entry).cases.value_or(default_cases)));
  }

  Report run() {
    Triage triage(session_, comparison_.get());
    retest_accepted(triage);
    Survey survey(session_, cases_, [this](const Sighting& sighting) { return screen(sighting); });
    survey.run(saved_);
    if (baseline_) survey_baseline();
    survey.triage(triage, {Status::none, Status::still_failing, Status::broken, Status::first_seen});

    const Settings& settings = session_.settings();
    if (settings.verdicts) write_file(*settings.verdicts, survey.sweep().verdict_lines());
    Report report = session_.finish(true);
    if (baseline_) add_baseline(report);
    accepted_.apply(report, settings.out);
    for (std::size_t entry = 0; entry < entries(); ++entry) finish_entry(report, entry, survey.sweep());
    return report;
  }

 private:
  std::size_t entries() const { return session_.plan().entries.size(); }

  void retest_accepted(Triage& triage) {
    passed_then_.resize(entries());
    if (accepted_.empty()) return;
    Jobs jobs(
        session_, [] { return 0; }, [] { return "accepted findings"; });
    jobs.run(1, [&](int) { accepted_.retest(session_, *session_.take_worker(), triage, comparison_.get()); });
    triage.keep_apart_from(accepted_.standing());
    for (std::size_t entry = 0; entry < entries() && !baseline_; ++entry)
      passed_then_[entry] = accepted_.passed_then(session_, entry);
  }

  Status screen(const Sighting& sighting) {
    if (comparison_) return comparison_->screen(session_, sighting);
    return passed_then_[sighting.entry].contains(sighting.index) ? Status::first_seen : Status::none;
  }

  /// Runs the baseline's own cases, to find those that the target has fixed.
  void survey_baseline() {
    std::vector<std::optional<int64_t>> cases;
    for (std::size_t entry = 0; entry < baseline_->plan().entries.size(); ++entry) {
      const std::optional<std::size_t> ours = comparison_->partner(*baseline_, entry);
      cases.push_back(ours ? cases_[*ours] : std::nullopt);
    }
    Survey survey(*baseline_, cases,
                  [this](const Sighting& sighting) { return comparison_->screen(*baseline_, sighting); });
    survey.run(saved_);
    Triage triage(*baseline_, comparison_.get());
    survey.triage(triage, {Status::fixed});
  }

  void add_baseline(Report& report) {
    const Report theirs = baseline_->record([](const Report& current) { return current; });
    for (Finding finding : theirs.findings) {
      finding.case_file = fmt::format("{}/{}", baseline_folder, finding.case_file);
      if (finding.status == Status::fixed) report.former_findings.push_back(finding);
    }
    for (const std::string& error : theirs.errors) report.notes.push_back("on the baseline, " + error);
    for (std::size_t entry = 0; entry < entries(); ++entry) {
      std::vector<std::string>& notes = report.entries[entry].notes;
      if (const std::optional<std::size_t> partner = comparison_->partner(session_, entry)) {
        for (const std::string& note : theirs.entries[*partner].notes)
          notes.push_back("on the baseline, " + note);
      } else {
        notes.emplace_back("the baseline cannot run it, so any failure counts as broken");
      }
    }
    report.baseline = {theirs.target,
                       theirs.target_info,
                       session_.settings().expect_fix,
                       cases_of(report.findings, Status::broken),
                       cases_of(report.former_findings, Status::fixed),
                       cases_of(report.findings, Status::still_failing)};
  }

  void finish_entry(Report& report, std::size_t entry, const Sweep& sweep) const {
    EntryReport& line = report.entries[entry];
    if (line.tally.failed > 0 && !interrupted()) {
      line.outcomes = sweep.outcomes(entry);
      line.outcomes->digest = sweep_digest(session_, entry, line.outcomes->cases);
    }

    const std::string shortfall = sweep.shortfall(entry);
    if (shortfall.empty()) return;
    line.notes.push_back(shortfall + ", too many of which crashed, hung or could not run");
    // A crash that is accepted, or that the baseline has too, must not block by another door.
    const bool excused =
        line.tally.not_runnable == 0 && std::ranges::any_of(report.findings, [&](const Finding& finding) {
          return finding.entry == line.name && !finding.blocks();
        });
    if (!excused) report.errors.push_back(fmt::format("{}: {}", line.name, shortfall));
  }

  Accepted accepted_;
  std::vector<SavedCase> saved_;
  Session session_;
  std::unique_ptr<Session> baseline_;
  std::unique_ptr<Comparison> comparison_;
  std::vector<std::optional<int64_t>> cases_;
  std::vector<std::set<int64_t>> passed_then_;
};

}  // namespace

Report check(Settings settings) {
  if (settings.corpus && !std::filesystem::is_directory(*settings.corpus)) {
    throw InputError(fmt::format("--corpus: {}: no such folder", settings.corpus->string()));
  }
  if (settings.expect_fix && !settings.baseline) throw InputError("--expect-fix needs --baseline");
  std::vector<std::string> bad_files;
  std::vector<SavedCase> saved = load_regression_cases(settings, bad_files);
  Accepted accepted(settings, bad_files);
  // The first failure may be one that does not block.
  if (settings.baseline || !accepted.empty()) settings.fail_fast = false;
  settings.checkpoints = true;

  Report report = Gate(settings, std::move(accepted), std::move(saved)).run();
  report.bad_files = bad_files;
  return report;
}

}  // namespace warpsift
