#include <fmt/format.h>

#include <algorithm>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/accepted.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/narrowing.hpp"
#include "harness/supervisor/survey.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"

namespace warpsift {
namespace {

constexpr const char* baseline_folder = "baseline";

std::unique_ptr<Session> open_baseline(const Session& target) {
  Settings settings = target.settings();
  std::swap(settings.target, *settings.baseline);
  settings.out /= baseline_folder;
  settings.checkpoints = false;
  // It may lack what the change adds.
  settings.ops.clear();
  settings.entries.clear();
  // The settings file belongs to the code under review too.
  if (const std::shared_ptr<const Settings> own = settings.of_baseline) {
    settings.overrides = own->overrides;
    settings.overrides_from_file = own->overrides_from_file;
    settings.cases = own->cases;
    settings.min_elements = own->min_elements;
    settings.max_elements = own->max_elements;
  }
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

/// Whether an entry point that was stopped early could still be part of a green run.
bool may_turn_green(const Report& report, std::size_t entry) {
  const EntryReport& line = report.entries[entry];
  const auto ends_it = [&](const Finding& finding) {
    return finding.blocks() && (finding.entry == line.name || report.fail_fast);
  };
  return report.errors.empty() && (line.tally.not_runnable == 0 || report.allow_skip) &&
         std::ranges::none_of(report.findings, ends_it);
}

class Gate {
 public:
  Gate(const Settings& settings, Accepted accepted, std::vector<SavedCase> saved)
      : accepted_(std::move(accepted)), saved_(std::move(saved)), session_(settings) {
    if (!settings.baseline) return;
    baseline_ = open_baseline(session_);
    comparison_ = std::make_unique<Comparison>(session_, *baseline_);
  }

  Report run() {
    // The baseline goes first, since it excuses nothing until it has passed some case.
    const std::unique_ptr<Survey> theirs = baseline_ ? survey_baseline() : nullptr;
    survey_target();
    if (theirs) {
      Triage triage(*baseline_, comparison_.get());
      theirs->triage(triage, {Status::fixed});
    }
    accepted_.check_for_rises(session_);

    Report report = session_.snapshot();
    settle_retested(report);
    if (baseline_) add_baseline(report);
    return report;
  }

 private:
  std::size_t entries() const { return session_.plan().entries.size(); }

  /// Runs the baseline's own cases, to find those that the target has fixed.
  std::unique_ptr<Survey> survey_baseline() {
    std::vector<std::optional<int64_t>> cases;
    for (std::size_t entry = 0; entry < baseline_->plan().entries.size(); ++entry) {
      const std::optional<std::size_t> ours = comparison_->partner(*baseline_, entry);
      cases.push_back(ours ? std::optional(session_.cases_for(*ours)) : std::nullopt);
    }
    auto survey = std::make_unique<Survey>(
        *baseline_, cases, saved_,
        Screens{[this](const Sighting& sighting) { return comparison_->screen(*baseline_, sighting); }});
    survey->run();
    // Its first cases may all have crashed by bad luck.
    const auto none_passed = [](const Report& report, std::size_t entry) {
      return report.entries[entry].tally.cases == report.entries[entry].tally.failed;
    };
    if (survey->resume(none_passed)) survey->run();
    const auto lacks_fix = [&](const Report& report, std::size_t) {
      return session_.settings().expect_fix && report.errors.empty() && !survey->has_failure(Status::fixed);
    };
    while (survey->resume(lacks_fix)) survey->run();
    return survey;
  }

  void survey_target() {
    Triage triage(session_, comparison_.get());
    retest_accepted(triage);
    std::vector<std::optional<int64_t>> cases;
    for (std::size_t entry = 0; entry < entries(); ++entry) cases.emplace_back(session_.cases_for(entry));
    Survey survey(session_, cases, saved_, target_screens());
    do {
      survey.run();
      survey.triage(triage, {Status::none, Status::still_failing, Status::broken, Status::first_seen});
    } while (survey.resume(may_turn_green));

    if (const auto& file = session_.settings().verdicts) write_file(*file, survey.sweep().verdict_lines());
    const Report report = session_.snapshot();
    for (std::size_t entry = 0; entry < entries() && !interrupted(); ++entry) {
      if (std::ranges::count(report.findings, report.entries[entry].name, &Finding::entry) == 0) continue;
      const Outcomes outcomes = survey.sweep().outcomes(entry);
      session_.record([&](Report& current) { current.entries[entry].outcomes = outcomes; });
    }
  }

  void retest_accepted(Triage& triage) {
    if (accepted_.empty()) return;
    Jobs(session_, [] { return "accepted findings"; }).run(1, [&](int) {
      session_.with_spare_worker(
          [&](Worker& worker) { accepted_.retest(session_, worker, triage, comparison_.get()); });
      for (const Retest& retest : accepted_.retests()) triage_other_failure(session_, triage, retest);
    });
  }

  Screens target_screens() {
    if (comparison_) {
      return {[this](const Sighting& sighting) { return comparison_->screen(session_, sighting); },
              std::bind_front(&Comparison::screen_skip, comparison_.get())};
    }
    std::vector<std::set<int64_t>> passed_then;
    for (std::size_t entry = 0; entry < entries(); ++entry)
      passed_then.push_back(accepted_.passed_then(session_, entry));
    return {[passed_then](const Sighting& sighting) {
      return passed_then[sighting.entry].contains(sighting.index) ? Status::first_seen : Status::none;
    }};
  }

  static void add_fixed(Report& report, Finding finding) {
    finding.case_file = fmt::format("{}/{}", baseline_folder, finding.case_file);
    Finding* const accepted = find_finding(report.former_findings, finding.id);
    if (accepted == nullptr) return report.former_findings.push_back(std::move(finding));
    if (accepted->flagged()) finding.accepted = accepted->accepted;
    *accepted = std::move(finding);
  }

  void add_baseline(Report& report) {
    const Report theirs = baseline_->snapshot();
    for (const Finding& finding : theirs.findings) {
      if (finding.status == Status::fixed) add_fixed(report, finding);
    }
    for (const std::string& error : theirs.errors) report.notes.push_back("on the baseline, " + error);
    for (std::size_t entry = 0; entry < entries(); ++entry) {
      std::vector<std::string>& notes = report.entries[entry].notes;
      const std::optional<std::size_t> partner = comparison_->partner(session_, entry);
      if (partner) {
        for (const std::string& note : theirs.entries[*partner].notes)
          notes.push_back("on the baseline, " + note);
      }
      if (!comparison_->is_vouched_for(entry)) {
        notes.push_back(fmt::format("the baseline {}, so any failure counts as broken",
                                    partner ? "passed no case" : "cannot run it"));
      }
    }
    report.baseline = {.target = theirs.target,
                       .target_info = theirs.target_info,
                       .expect_fix = session_.settings().expect_fix,
                       .broken = cases_of(report.findings, Status::broken),
                       .fixed = cases_of(theirs.findings, Status::fixed),
                       .still_failing = cases_of(report.findings, Status::still_failing),
                       .lost = narrowings(session_, *baseline_, *comparison_),
                       .allow_narrowing = session_.settings().allow_narrowing};
  }

  Accepted accepted_;
  std::vector<SavedCase> saved_;
  Session session_;
  std::unique_ptr<Session> baseline_;
  std::unique_ptr<Comparison> comparison_;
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
  report.bad_files.insert(report.bad_files.begin(), bad_files.begin(), bad_files.end());
  return report;
}

}  // namespace warpsift
