#include "model/run_verdict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/errors.hpp"

namespace warpsift {
namespace {

using fmt::format;

/// A machine may stall once or twice in a run. More timeouts than that suggest an intermittent hang.
constexpr int64_t forgiven_timeouts = 2;
/// A run is incomplete if it has at least this many undecided cases, and they are over nine tenths of all.
constexpr int64_t many_undecided = 50;

/// Collects the reasons for which a run has judged too little.
class Completeness {
 public:
  Completeness(const Report& report, std::vector<Reason>& reasons) : report_(report), reasons_(reasons) {}

  void check() {
    const bool is_night = report_.command == "fuzz" || report_.command == "merge";
    // A campaign may end at any time, but a gate that was cut short has not passed.
    if (report_.interrupted && !is_night) return require("interrupted before the end");
    if (report_.fail_fast && std::ranges::any_of(report_.findings, &Finding::blocks)) return;

    for (const EntryReport& entry : report_.entries) {
      if (has_error(entry)) continue;
      if (is_night || report_.command == "check") {
        check_search(entry);
      } else {
        check_runnable(entry);
      }
    }
    for (const Finding& finding : report_.former_findings) check_retested(finding);
    for (const Shard& shard : report_.shards) {
      if (shard.cases == 0 && report_.shards.size() > 1) expect(format("shard {} ran no case", shard.index));
    }
    const auto explains = [](const Reason& reason) { return reason.cause >= Cause::error && !reason.waived; };
    if (report_.total().cases == 0 && std::ranges::none_of(reasons_, explains)) require("no case ran");
  }

 private:
  /// Adds a reason that no flag waives.
  void require(std::string text) { reasons_.push_back({Cause::incomplete, std::move(text)}); }

  /// Adds a reason that `--allow-skip` waives.
  void expect(const std::string& text) {
    const bool waived = report_.allow_skip;
    reasons_.push_back({Cause::incomplete, waived ? text : text + " (--allow-skip accepts that)", waived});
  }

  bool has_error(const EntryReport& entry) const {
    return std::ranges::any_of(
        report_.errors, [&](const std::string& error) { return error.starts_with(entry.name + ": "); });
  }

  /// The first of an entry point's notes that begins with `label`, as the end of a sentence.
  static std::string noted(const EntryReport& entry, std::string_view label) {
    for (const std::string& note : entry.notes) {
      if (note.starts_with(label)) return ": " + note.substr(label.size());
    }
    return "";
  }

  void check_runnable(const EntryReport& entry) {
    const Tally& tally = entry.tally;
    if (tally.not_runnable == 0) return;
    expect(format("{}: {} of {} cases could not run{}", entry.name, tally.not_runnable, tally.ended(),
                  noted(entry, "not runnable: ")));
  }

  void check_search(const EntryReport& entry) {
    const Tally& tally = entry.tally;
    if (entry.not_run() > 0)
      require(format("{}: stopped after {} of {} cases", entry.name, tally.ended(), entry.planned));
    // A mistake in the definition of an op stops its cases, and no flag accepts that.
    if (tally.ended() == 0 && !report_.bad_files.empty()) return;
    if (tally.cases == 0) return expect(format("{}: no case ran{}", entry.name, noted(entry, "")));

    check_runnable(entry);
    if (const int64_t declined = tally.declined - tally.outside; declined > tally.cases) {
      expect(format("{}: declined {} of {} cases{}", entry.name, declined, tally.ended() - tally.outside,
                    noted(entry, "declined: ")));
    }
    if (tally.undecided >= many_undecided && tally.undecided > 9 * (tally.cases - tally.undecided))
      expect(format("{}: {} of {} cases were undecided", entry.name, tally.undecided, tally.cases));
    if (tally.timeouts > forgiven_timeouts) {
      expect(format("{}: {} calls timed out, and none of them did so again", entry.name, tally.timeouts));
    }

    int64_t excused = 0;
    for (const Finding& finding : report_.findings) {
      if (finding.entry != entry.name) continue;
      if (finding.blocks()) return;
      excused += finding.count;
    }
    if (excused < tally.failed)
      require(format("{}: {} failing cases belong to no finding", entry.name, tally.failed - excused));
    if (tally.failed == tally.cases) expect(format("{}: no case passed", entry.name));
  }

  void check_retested(const Finding& finding) {
    if (finding.status != Status::not_retested || !finding.accepted.empty() ||
        contains(report_.deselected, finding.entry)) {
      return;
    }
    require(format("{}: the open finding {} was not retested{}{}", finding.entry, finding.id,
                   finding.obstacle.empty() ? "" : ": ", finding.obstacle));
  }

  const Report& report_;
  std::vector<Reason>& reasons_;
};

}  // namespace

void Reason::fields(Field& field) {
  field.required("cause", cause);
  field.required("text", text);
  field.optional("waived", waived);
}

const Reason* RunVerdict::decisive() const {
  const auto found = std::ranges::find(reasons, false, &Reason::waived);
  return found == reasons.end() ? nullptr : &*found;
}

int RunVerdict::exit_code() const {
  const Reason* const reason = decisive();
  if (reason == nullptr) return exit_clean;
  if (reason->cause == Cause::bad_file) return exit_bad_input;
  return reason->cause == Cause::error || reason->cause == Cause::incomplete ? exit_cannot_run
                                                                             : exit_findings;
}

void RunVerdict::fields(Field& field) {
  int64_t code = exit_code();
  field.required("exit_code", code);
  field.required("reasons", reasons);
}

RunVerdict verdict_of(const Report& report) {
  std::vector<Reason> reasons;
  for (const Finding& finding : report.findings) {
    if (!finding.blocks()) continue;
    reasons.push_back({Cause::finding, format("{}: {}/{} {}", finding.entry, name_of(finding.failure.check),
                                              finding.failure.rule, finding.id)});
  }
  const std::optional<Baseline>& baseline = report.baseline;
  if (baseline) {
    for (const std::string& loss : baseline->lost)
      reasons.push_back({Cause::lost_coverage, loss, baseline->allow_narrowing});
  }
  for (const std::string& file : report.bad_files) reasons.push_back({Cause::bad_file, file});
  for (const std::string& error : report.errors) reasons.push_back({Cause::error, error});
  Completeness(report, reasons).check();
  if (baseline && baseline->expect_fix && baseline->fixed == 0) {
    reasons.push_back({Cause::no_fix,
                       "--expect-fix was given, and no case fails on the baseline and passes here under the "
                       "baseline's contract"});
  }
  return {std::move(reasons)};
}

}  // namespace warpsift
