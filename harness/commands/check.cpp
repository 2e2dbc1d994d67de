#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <future>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/search/check_runner.hpp"
#include "harness/supervisor/search/stages.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "harness/supervisor/verdict/accepted.hpp"
#include "harness/supervisor/verdict/narrowing.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

constexpr const char* baseline_folder = "baseline";
/// A comparison with more cases than this ends as soon as it is red.
constexpr int64_t long_gate_cases = 10'000;
constexpr std::array<int64_t, 4> baseline_trial_cases{1, 8, 64, INT64_MAX};
/// The broken cases of an entry point that one stage tries. If none is plainly broken, they probably come and
/// go.
constexpr int most_early_tries = 3;

std::unique_ptr<Session> open_baseline(Settings settings) {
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

/// Lets the two sides import and compile side by side.
std::future<std::unique_ptr<Session>> begin_to_open_baseline(const Settings& settings) {
  if (!settings.baseline) return {};
  // A mistyped target or op should not have to wait for the baseline.
  if (kind_of_target(settings.target) == TargetKind::library) selected_ops(settings.ops);
  return std::async(std::launch::async, open_baseline, settings);
}

int64_t cases_of(const std::vector<Finding>& findings, Status status) {
  int64_t cases = 0;
  for (const Finding& finding : findings) cases += finding.status == status ? finding.count : 0;
  return cases;
}

bool none_passed(const Report& report, std::size_t entry) {
  return report.entries[entry].tally.cases == report.entries[entry].tally.failed;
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
  Gate(const Settings& settings, bool stop_when_red, Accepted accepted, std::vector<SavedCase> saved)
      : stop_when_red_(stop_when_red),
        accepted_(std::move(accepted)),
        saved_(std::move(saved)),
        opening_(begin_to_open_baseline(settings)),
        session_(settings) {
    if (!settings.baseline) return;
    baseline_ = opening_.get();
    comparison_ = std::make_unique<Comparison>(session_, *baseline_);
    theirs_.emplace(*baseline_, for_baseline(all_cases()), saved_,
                    Classifiers{[this](const FailingCase& failing) {
                      return comparison_->classify(*baseline_, failing);
                    }});
  }

  Report run() {
    Triage triage(session_, comparison_.get());
    // Without a baseline, the accepted findings decide how a failure is screened.
    if (!baseline_) retest_accepted(triage);
    CheckRunner ours(session_, all_cases(), saved_, target_classifiers());
    if (has_stages() && turns_red_early(ours, triage)) {
      note_early_end(ours);
    } else {
      run_the_rest(ours, triage);
    }
    record_outcomes(ours);
    if (!ended_early_) accepted_.check_for_rises(session_);

    Report report = session_.snapshot();
    settle_retested(report);
    if (baseline_) add_baseline(report);
    return report;
  }

 private:
  std::size_t entries() const { return session_.plan().entries.size(); }

  Stage all_cases() const {
    Stage cases;
    for (std::size_t entry = 0; entry < entries(); ++entry) cases.emplace_back(session_.cases_for(entry));
    return cases;
  }

  /// The same numbers of cases, for the partners of the target's entry points.
  Stage for_baseline(const Stage& ours) const {
    Stage cases;
    for (std::size_t entry = 0; entry < baseline_->plan().entries.size(); ++entry) {
      const std::optional<std::size_t> partner = comparison_->partner(*baseline_, entry);
      cases.push_back(partner ? ours[*partner] : std::nullopt);
    }
    return cases;
  }

  bool has_stages() const {
    const Settings& settings = session_.settings();
    if (!baseline_ || settings.keep_going || settings.expect_fix || settings.verdicts) return false;
    int64_t cases = 0;
    for (std::size_t entry = 0; entry < entries(); ++entry) cases += session_.cases_for(entry);
    return stop_when_red_ || cases > long_gate_cases;
  }

  /// Runs the target's cases, beginning with those that the change touched, until one is plainly broken.
  bool turns_red_early(CheckRunner& ours, Triage& triage) {
    const std::vector<std::size_t> touched = touched_entries(session_, *baseline_, *comparison_);
    if (!touched.empty()) {
      std::vector<std::string> names;
      for (const std::size_t entry : touched) names.push_back(session_.plan().entries[entry].name);
      session_.note(
          fmt::format("these entry points ran first, since their code differs from the baseline's: {}",
                      fmt::join(names, ", ")));
    }
    std::vector<std::size_t> examined(entries());
    Stage before(entries());
    for (const Stage& stage : stages_of(session_, touched)) {
      Stage added = stage;
      for (std::size_t entry = 0; entry < entries(); ++entry) {
        if (std::exchange(before[entry], stage[entry])) added[entry].reset();
      }
      run_baseline_until_pass(std::move(added));
      ours.run(stage);
      Jobs(session_, [] { return "shrinking"; }).run(1, [&](int) {
        for (std::size_t entry = 0; entry < entries() && !ended_early_; ++entry)
          ended_early_ = examine_early(ours, triage, entry, examined[entry]);
      });
      if (ended_early_ || interrupted()) break;
    }
    return ended_early_;
  }

  /// Runs the baseline until it has passed a case of each of these entry points, or has no more to run.
  void run_baseline_until_pass(Stage wanted) {
    const auto run_up_to = [&](int64_t cases) {
      for (std::size_t entry = 0; entry < entries(); ++entry) {
        if (comparison_->has_working_baseline(entry)) wanted[entry].reset();
        if (wanted[entry]) wanted[entry] = std::min(cases, session_.cases_for(entry));
      }
      if (wanted != Stage(entries())) theirs_->run(for_baseline(wanted));
    };
    for (const int64_t cases : baseline_trial_cases) run_up_to(cases);
    if (theirs_->resume(none_passed)) run_up_to(INT64_MAX);
  }

  /// Files the entry point's next plainly broken failures, from the `next`th on. True once a finding blocks.
  bool examine_early(CheckRunner& ours, Triage& triage, std::size_t entry, std::size_t& next) {
    const std::vector<FailingCase>& failures = ours.failures()[entry];
    for (int tried = 0; next < failures.size() && tried < most_early_tries;) {
      tried += failures[next].status == Status::broken ? 1 : 0;
      // Whether an accepted finding covers a failure is decided once all cases have run.
      if (accepted_.has_any_of(session_.plan().entries[entry].name, failures[next].failure) ||
          !comparison_->is_plainly_broken(failures[next])) {
        ++next;
        continue;
      }
      ours.triage_now(triage, entry, next);
      if (session_.record(
              [](const Report& report) { return std::ranges::any_of(report.findings, &Finding::blocks); }))
        return true;
    }
    return false;
  }

  void note_early_end(const CheckRunner& ours) {
    int64_t broken = 0;
    int64_t shared = 0;
    for (const std::vector<FailingCase>& failures : ours.failures()) {
      broken += std::ranges::count(failures, Status::broken, &FailingCase::status);
      shared += std::ranges::count(failures, Status::still_failing, &FailingCase::status);
    }
    session_.record([](Report& report) { report.fail_fast = true; });
    session_.note(
        fmt::format("the gate stopped at its first broken finding, and looked for no fixes. It did not "
                    "examine {} that the "
                    "baseline lacks and {} that the baseline shares; --keep-going runs every case and "
                    "examines every failure",
                    counted(broken, "more failure"), with_commas(shared)));
  }

  void run_the_rest(CheckRunner& ours, Triage& triage) {
    // The baseline goes first, since it excuses nothing until it has passed some case.
    if (baseline_) {
      survey_baseline();
      retest_accepted(triage);
    }
    do {
      ours.run();
      ours.triage(triage, {Status::none, Status::still_failing, Status::broken, Status::new_});
    } while (ours.resume(may_turn_green));
    if (!baseline_) return;
    Triage fixes(*baseline_, comparison_.get());
    theirs_->triage(fixes, {Status::fixed});
  }

  /// Runs the baseline's own cases, to find those that the target has fixed.
  void survey_baseline() {
    theirs_->run();
    // Its first cases may all have crashed by bad luck.
    if (theirs_->resume(none_passed)) theirs_->run();
    const auto lacks_fix = [&](const Report& report, std::size_t) {
      return session_.settings().expect_fix && report.errors.empty() && !theirs_->has_failure(Status::fixed);
    };
    while (theirs_->resume(lacks_fix)) theirs_->run();
  }

  void record_outcomes(const CheckRunner& survey) {
    if (const auto& file = session_.settings().verdicts) write_file(*file, survey.batches().verdict_lines());
    const Report report = session_.snapshot();
    for (std::size_t entry = 0; entry < entries() && !interrupted(); ++entry) {
      if (std::ranges::count(report.findings, report.entries[entry].name, &Finding::entry) == 0) continue;
      const Outcomes outcomes = survey.batches().outcomes(entry);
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

  Classifiers target_classifiers() {
    if (comparison_) {
      return {[this](const FailingCase& failing) { return comparison_->classify(session_, failing); },
              std::bind_front(&Comparison::compare_skip, comparison_.get())};
    }
    std::vector<std::set<int64_t>> passed_then;
    for (std::size_t entry = 0; entry < entries(); ++entry)
      passed_then.push_back(accepted_.passed_then(session_, entry));
    return {[passed_then](const FailingCase& failing) {
      return passed_then[failing.entry].contains(failing.index) ? Status::new_ : Status::none;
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
      if (!comparison_->has_working_baseline(entry) &&
          !(ended_early_ && report.entries[entry].tally.ended() == 0)) {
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

  bool stop_when_red_;
  bool ended_early_ = false;
  Accepted accepted_;
  std::vector<SavedCase> saved_;
  std::future<std::unique_ptr<Session>> opening_;
  Session session_;
  std::unique_ptr<Session> baseline_;
  std::unique_ptr<Comparison> comparison_;
  std::optional<CheckRunner> theirs_;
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
  const bool stop_when_red = settings.fail_fast;
  if (settings.baseline || !accepted.empty()) settings.fail_fast = false;
  settings.checkpoints = true;

  Report report = Gate(settings, stop_when_red, std::move(accepted), std::move(saved)).run();
  report.bad_files.insert(report.bad_files.begin(), bad_files.begin(), bad_files.end());
  return report;
}

}  // namespace warpsift
