#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <future>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/search/check_runner.hpp"
#include "harness/supervisor/search/stages.hpp"
#include "harness/supervisor/target/selected_ops.hpp"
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
/// In one stage, at most this many broken cases of an entry point are tested for being plainly broken. If
/// none of them is, they are probably intermittent.
constexpr int most_early_tries = 3;

std::unique_ptr<Session> open_baseline(const Invocation& invocation, const CheckOptions& options) {
  RunOptions run = options.run;
  std::swap(run.target.name, *run.target.compared_with);
  run.report.out /= baseline_folder;
  // The baseline may lack the ops and entry points that the change adds, so nothing is selected by name.
  run.target.selection = {};
  if (const std::optional<RunOptions>& own = options.baseline.own_settings) {
    run.target.overrides = own->target.overrides;
    run.target.overrides_from_file = own->target.overrides_from_file;
    run.cases = own->cases;
    run.cases.seed = options.run.cases.seed;
  }
  try {
    return std::make_unique<Session>(invocation, run);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--baseline: {}", error.what()));
  } catch (const CannotRun& error) {
    throw CannotRun(fmt::format("--baseline: {}", error.what()));
  }
}

/// Opens the baseline on another thread, so that both sides import and compile at the same time.
std::future<std::unique_ptr<Session>> begin_to_open_baseline(const Invocation& invocation,
                                                             const CheckOptions& options) {
  if (!options.run.target.compared_with) return {};
  // A mistyped target or op should not have to wait for the baseline.
  check_op_names_early(options.run.target);
  return std::async(std::launch::async, open_baseline, invocation, options);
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

/// One run of `check`, with or without a baseline.
class Gate {
 public:
  Gate(const Invocation& invocation, const CheckOptions& options, Accepted accepted,
       std::vector<SavedCase> saved)
      : options_(options),
        accepted_(std::move(accepted)),
        saved_(std::move(saved)),
        opening_(begin_to_open_baseline(invocation, options)),
        session_(invocation, options.run) {
    builder_.enable_checkpoints();
    if (!opening_.valid()) return;
    baseline_ = opening_.get();
    comparison_ = std::make_unique<Comparison>(
        Comparison::Parts{target_, session_.workers, builder_},
        Comparison::Parts{baseline_->target, baseline_->workers, baseline_->builder},
        options.triage.shrink_time, options.baseline.expect_fix);
    const Classifiers classifiers{
        [this](const FailingCase& failing) { return comparison_->classify(baseline_->target, failing); }};
    theirs_.emplace(baseline_->target, baseline_->workers, baseline_->builder, for_baseline(all_cases()),
                    saved_, classifiers, false);
  }

  Report run() {
    // A baseline or an accepted finding may excuse the first failure, which then must not end the run.
    const bool stop_at_first_failure = options_.fail_fast && !baseline_ && accepted_.empty();
    builder_.edit([&](Report& report) { report.fail_fast = stop_at_first_failure; });
    Triage triage = session_.make_triage(options_.triage, comparison_.get());
    // Without a baseline, the accepted findings decide a failure's status, so they are retested first.
    if (!baseline_) retest_accepted(triage);
    CheckRunner ours(target_, session_.workers, builder_, all_cases(), saved_, target_classifiers(),
                     stop_at_first_failure);
    if (has_stages() && turns_red_early(ours, triage)) {
      note_early_end(ours);
    } else {
      run_the_rest(ours, triage);
    }
    record_outcomes(ours);
    if (!ended_early_)
      accepted_.check_for_rises(target_, session_.workers, builder_, options_.triage.shrink_time);

    Report report = builder_.snapshot();
    settle_retested(report);
    if (baseline_) add_baseline(report);
    return report;
  }

 private:
  std::size_t entries() const { return target_.entry_count(); }

  Stage all_cases() const {
    Stage cases;
    for (std::size_t entry = 0; entry < entries(); ++entry) cases.emplace_back(target_.cases_for(entry));
    return cases;
  }

  /// The same numbers of cases, for the partners of the target's entry points.
  Stage for_baseline(const Stage& ours) const {
    Stage cases;
    for (std::size_t entry = 0; entry < baseline_->target.entry_count(); ++entry) {
      const std::optional<std::size_t> partner = comparison_->partner(baseline_->target, entry);
      cases.push_back(partner ? ours[*partner] : std::nullopt);
    }
    return cases;
  }

  bool has_stages() const {
    if (!baseline_ || options_.baseline.keep_going || options_.baseline.expect_fix || options_.verdicts)
      return false;
    int64_t cases = 0;
    for (std::size_t entry = 0; entry < entries(); ++entry) cases += target_.cases_for(entry);
    return options_.fail_fast || cases > long_gate_cases;
  }

  /// Runs the target's cases, beginning with those that the change touched, until one is plainly broken.
  bool turns_red_early(CheckRunner& ours, Triage& triage) {
    const std::vector<std::size_t> touched = touched_entries(*comparison_);
    if (!touched.empty()) {
      std::vector<std::string> names;
      for (const std::size_t entry : touched) names.push_back(target_.entry(entry).name);
      builder_.note(
          fmt::format("these entry points ran first, since their code differs from the baseline's: {}",
                      fmt::join(names, ", ")));
    }
    std::vector<std::size_t> examined(entries());
    Stage before(entries());
    for (const Stage& stage : stages_of(target_, touched)) {
      Stage added = stage;
      for (std::size_t entry = 0; entry < entries(); ++entry) {
        if (std::exchange(before[entry], stage[entry])) added[entry].reset();
      }
      run_baseline_until_pass(std::move(added));
      ours.run(stage);
      Jobs(builder_, [] { return "shrinking"; }).run(1, [&](int) {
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
        if (wanted[entry]) wanted[entry] = std::min(cases, target_.cases_for(entry));
      }
      if (wanted != Stage(entries())) theirs_->run(for_baseline(wanted));
    };
    for (const int64_t cases : baseline_trial_cases) run_up_to(cases);
    if (theirs_->resume(none_passed)) run_up_to(INT64_MAX);
  }

  /// Files the entry point's plainly broken failures, from index `next` on. Returns true once a finding makes
  /// the run red.
  bool examine_early(CheckRunner& ours, Triage& triage, std::size_t entry, std::size_t& next) {
    const std::vector<FailingCase>& failures = ours.failures()[entry];
    for (int tried = 0; next < failures.size() && tried < most_early_tries;) {
      tried += failures[next].status == Status::broken ? 1 : 0;
      // Whether an accepted finding covers a failure is decided once all cases have run.
      if (accepted_.has_any_of(target_.entry(entry).name, failures[next].failure) ||
          !comparison_->is_plainly_broken(failures[next])) {
        ++next;
        continue;
      }
      ours.triage_now(triage, entry, next);
      if (builder_.edit(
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
    builder_.edit([](Report& report) { report.fail_fast = true; });
    builder_.note(
        fmt::format("the gate stopped at its first broken finding, and looked for no fixes. It did not "
                    "examine {} that the "
                    "baseline lacks and {} that the baseline shares; --keep-going runs every case and "
                    "examines every failure",
                    counted(broken, "more failure"), with_commas(shared)));
  }

  void run_the_rest(CheckRunner& ours, Triage& triage) {
    // The baseline goes first, since it excuses nothing until it has passed some case.
    if (baseline_) {
      run_baseline();
      retest_accepted(triage);
    }
    do {
      ours.run();
      ours.triage(triage, {Status::none, Status::still_failing, Status::broken, Status::new_});
    } while (ours.resume(may_turn_green));
    if (!baseline_) return;
    Triage fixes = baseline_->make_triage(options_.triage, comparison_.get());
    theirs_->triage(fixes, {Status::fixed});
  }

  /// Runs the baseline's own cases, to find those that the target has fixed.
  void run_baseline() {
    theirs_->run();
    // Its first cases may all have crashed by bad luck.
    if (theirs_->resume(none_passed)) theirs_->run();
    const auto lacks_fix = [&](const Report& report, std::size_t) {
      return options_.baseline.expect_fix && report.errors.empty() && !theirs_->has_failure(Status::fixed);
    };
    while (theirs_->resume(lacks_fix)) theirs_->run();
  }

  void record_outcomes(const CheckRunner& runner) {
    if (const auto& file = options_.verdicts) write_file(*file, runner.batches().verdict_lines());
    const Report report = builder_.snapshot();
    for (std::size_t entry = 0; entry < entries() && !interrupted(); ++entry) {
      if (std::ranges::count(report.findings, report.entries[entry].name, &Finding::entry) == 0) continue;
      const Outcomes outcomes = runner.batches().outcomes(entry);
      builder_.edit([&](Report& current) { current.entries[entry].outcomes = outcomes; });
    }
  }

  void retest_accepted(Triage& triage) {
    if (accepted_.empty()) return;
    Jobs(builder_, [] { return "accepted findings"; }).run(1, [&](int) {
      const Retester retester(target_, session_.replays);
      session_.workers.with_spare(
          [&](Worker& worker) { accepted_.retest(retester, worker, builder_, triage, comparison_.get()); });
      for (const Retest& retest : accepted_.retests()) triage_other_failure(triage, retest);
    });
  }

  Classifiers target_classifiers() {
    if (comparison_) {
      return {[this](const FailingCase& failing) { return comparison_->classify(target_, failing); },
              std::bind_front(&Comparison::compare_skip, comparison_.get())};
    }
    std::vector<std::set<int64_t>> passed_then;
    for (std::size_t entry = 0; entry < entries(); ++entry)
      passed_then.push_back(accepted_.passed_then(target_, entry));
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
    const Report theirs = baseline_->builder.snapshot();
    for (const Finding& finding : theirs.findings) {
      if (finding.status == Status::fixed) add_fixed(report, finding);
    }
    for (const std::string& error : theirs.errors) report.notes.push_back("on the baseline, " + error);
    for (std::size_t entry = 0; entry < entries(); ++entry) {
      std::vector<std::string>& notes = report.entries[entry].notes;
      const std::optional<std::size_t> partner = comparison_->partner(target_, entry);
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
    const RunOptions before = options_.baseline.own_settings.value_or(options_.run);
    report.baseline = {.target = theirs.target,
                       .target_info = theirs.target_info,
                       .expect_fix = options_.baseline.expect_fix,
                       .broken = cases_of(report.findings, Status::broken),
                       .fixed = cases_of(theirs.findings, Status::fixed),
                       .still_failing = cases_of(report.findings, Status::still_failing),
                       .lost = narrowings(*comparison_, report, theirs, before.target.selection),
                       .allow_narrowing = options_.baseline.allow_narrowing};
  }

  const CheckOptions& options_;
  bool ended_early_ = false;
  Accepted accepted_;
  std::vector<SavedCase> saved_;
  std::future<std::unique_ptr<Session>> opening_;
  Session session_;
  const Target& target_ = session_.target;
  ReportBuilder& builder_ = session_.builder;
  std::unique_ptr<Session> baseline_;
  std::unique_ptr<Comparison> comparison_;
  std::optional<CheckRunner> theirs_;
};

}  // namespace

Report check(const Invocation& invocation, const CheckOptions& options) {
  if (options.corpus && !std::filesystem::is_directory(*options.corpus))
    throw InputError(fmt::format("--corpus: {}: no such folder", options.corpus->string()));
  if (options.baseline.expect_fix && !options.run.target.compared_with)
    throw InputError("--expect-fix needs --baseline");

  std::vector<std::string> bad_files;
  std::vector<SavedCase> saved = load_regression_cases(options.corpus, bad_files);
  Accepted accepted(options.corpus, invocation.project, bad_files);
  Report report = Gate(invocation, options, std::move(accepted), std::move(saved)).run();
  report.bad_files.insert(report.bad_files.begin(), bad_files.begin(), bad_files.end());
  return report;
}

}  // namespace warpsift
