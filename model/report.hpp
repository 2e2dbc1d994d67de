#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/description.hpp"
#include "model/names.hpp"
#include "model/reach.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// How a finding compares with a baseline, or with the earlier nights of a corpus. Reports list findings in
/// this order.
BOOST_DEFINE_ENUM_CLASS(Status,
                        broken,         ///< Its case fails here and not on the baseline.
                        new_,           ///< No earlier night found it.
                        back_again,     ///< An earlier night saw it fixed.
                        none,           ///< There was nothing to compare with.
                        known,          ///< It was open already.
                        still_failing,  ///< Its case fails on the baseline too, with the same check and rule.
                        fixed,          ///< Its case failed on the baseline or before, and passes here.
                        not_retested);  ///< It is open, and this run could not tell whether it still fails.

/// One distinct failure, with its smallest case.
struct Finding {
  std::string id;  ///< The same in every run that finds it.
  std::string entry;
  std::string op;
  Failure failure;                  ///< As the smallest case shows it.
  std::vector<std::string> traits;  ///< What shrinking could not remove.
  int64_t count = 0;                ///< The number of failing cases attributed to it.
  int64_t attempts = 0;             ///< How often its case was run again.
  int64_t reproduced = 0;           ///< How many of those runs failed too.
  bool minimised = false;           ///< False if shrinking was cut short.
  double first_seconds = 0;         ///< The time until the run first hit it.
  int64_t first_cases = 0;          ///< The number of the entry point's cases until then.
  std::string case_file;            ///< Relative to the report.
  std::string replay;               ///< A shell command.
  Status status = Status::none;
  std::string since;            ///< When a night first found it: UTC, ISO 8601.
  std::string accepted;         ///< The reason given to `accept`, if it was accepted.
  std::string relative_replay;  ///< The replay command with relative paths, if it has absolute ones.
  std::string rise;  ///< How much more often it fails than when it was accepted, which voids the acceptance.
  std::string obstacle;                  ///< Why it was not retested.
  std::vector<std::string> passes_with;  ///< Contract settings, as KEY=VALUE, that each make its case pass.

  bool flaky() const { return reproduced < attempts; }
  /// Whether it makes the run red.
  bool blocks() const { return accepted.empty() && status < Status::still_failing; }
  /// Whether it was accepted but its case now passes, so that the acceptance should be removed.
  bool flagged() const { return !accepted.empty() && status == Status::fixed; }
  void fields(Field& field);
};

/// How the cases of one entry point ended.
struct Tally {
  int64_t cases = 0;      ///< Cases that were run and judged, undecided and failed ones included.
  int64_t undecided = 0;  ///< Passed, with a result too close to an edge to tell.
  int64_t failed = 0;
  int64_t declined = 0;      ///< Turned down by the target, or saved cases outside its contract.
  int64_t not_runnable = 0;  ///< The machine lacked something, also when they were tried again.
  int64_t outside = 0;       ///< Those of the declined cases that were saved ones outside the contract.
  int64_t timeouts = 0;      ///< Timeouts that did not recur, and that no slow case explains.

  /// All cases that have an outcome.
  int64_t ended() const { return cases + declined + not_runnable; }
  void add(Outcome outcome, int64_t count = 1);
  Tally& operator+=(const Tally& other);
  void fields(Field& field);
};

inline constexpr int64_t most_outcomes = 10000;

inline constexpr int64_t most_elements = int64_t{1} << 28;

/// How the first generated cases of `check` ended on one entry point. An accepted finding keeps this, so that
/// a later run can tell whether more cases fail.
struct Outcomes {
  std::string digest;  ///< Equal only between runs of the same cases on the same device.
  int64_t cases = 0;   ///< The number of cases covered, counted from the first.
  std::vector<int64_t> not_passed;
  std::map<std::string, std::vector<int64_t>> failed;  ///< The cases that broke each rule.
  uint64_t seed = 0;
  int64_t min_elements = 0;  ///< The range of the size budget. Both are 0 in a file of version 1.
  int64_t max_elements = 0;

  /// Records the next case. `rule` is the one that it broke, if it failed.
  void add(Outcome outcome, const std::string& rule);
  /// Those of the first `first` cases that broke the rule.
  std::set<int64_t> failures(const std::string& rule, int64_t first) const;
  void fields(Field& field);
};

/// A target's reason for one thing that its entry point leaves untested.
struct LeftOut {
  std::string key;       ///< As the target gave it, such as "far".
  std::string untested;  ///< The item of `EntryReport::untested` that it explains.
  std::string reason;

  bool operator==(const LeftOut&) const = default;
  void fields(Field& field);
};

struct EntryReport {
  std::string name;
  std::string op;
  Tally tally;
  std::vector<std::string> notes;
  std::vector<std::string> untested;  ///< What the contract or the device ruled out.
  /// The least `Verdict::least_shift` of its cases, or 0 if none tested a distribution.
  double least_shift = 0;
  std::optional<Reach> reach;        ///< From the commands that generate cases.
  std::optional<Outcomes> outcomes;  ///< From `check` and `fuzz`, if it has a finding.
  int64_t planned = 0;               ///< The saved and generated cases that `check` meant to run.
  /// The contract as it was tested. Null in a report of version 1.
  std::shared_ptr<const Json> contract;
  std::vector<LeftOut> left_out;

  /// The planned cases that have no outcome, because the run stopped early.
  int64_t not_run() const { return std::max<int64_t>(planned - tally.ended(), 0); }
  void fields(Field& field);
};

/// What `check --baseline` compared the target with.
struct Baseline {
  std::string target;  ///< As the user named it.
  TargetInfo target_info;
  bool expect_fix = false;
  // These three count cases, not findings.
  int64_t broken = 0;
  int64_t fixed = 0;
  int64_t still_failing = 0;
  std::vector<std::string> lost;  ///< What the baseline has tested and the target has not, a sentence each.
  bool allow_narrowing = false;

  void fields(Field& field);
};

inline constexpr int64_t most_shards = 10000;

/// One of the runs that share a night.
struct Shard {
  int64_t index = 1;  ///< From 1 to `count`.
  int64_t count = 1;
  TargetInfo target_info;
  DeviceInfo device;
  std::string host;
  uint64_t seed = 0;
  double seconds = 0;
  int64_t cases = 0;
  bool interrupted = false;

  void fields(Field& field);
};

/// The result of one command. reports/schemas/report.schema.json publishes its JSON, and
/// model/run_verdict.hpp says whether it is green.
struct Report {
  std::string version;  ///< The version of warpsift.
  std::string command;
  std::string target;  ///< As the user named it.
  TargetInfo target_info;
  std::vector<std::string> overrides;  ///< Contract keys set on the command line, as KEY=VALUE.
  DeviceInfo device;
  std::string host;
  uint64_t seed = 0;
  std::string started;  ///< UTC, ISO 8601.
  double seconds = 0;
  bool interrupted = false;
  bool allow_skip = false;
  bool fail_fast = false;
  std::string night;  ///< The name that `fuzz --night` gave it.
  std::vector<EntryReport> entries;
  std::vector<std::string> deselected;   ///< The target's entry points that `--op` and `--entry` left out.
  std::vector<Finding> findings;         ///< What fails here, whether or not it blocks.
  std::vector<Finding> former_findings;  ///< What failed elsewhere or before: fixed, or not retested.
  std::optional<Baseline> baseline;
  std::vector<Shard> shards;            ///< The one that `fuzz --shard` ran, or all that `merge` joined.
  std::vector<int64_t> missing_shards;  ///< Those that `merge` found no report of.
  std::vector<SourceCoverage> sources;  ///< Only a run on the emulator has these.
  std::vector<CoveragePoint> timeline;  ///< The progress of a `fuzz` campaign, in at most 256 points.
  std::vector<std::string> notes;
  std::vector<std::string> bad_files;  ///< Saved cases that could not be read, each with the cause.
  std::vector<std::string> errors;     ///< What broke down. In JSON, all other reasons for exit 3 follow.

  Tally total() const;
  /// The number of cases that the run planned or drew, without saved cases that lie outside a contract.
  int64_t attempted() const;
  /// The situations that a contract allows and no case reached, each prefixed with its entry point's name.
  std::vector<std::string> unreached() const;
  /// Puts both lists of findings in the order of `Status`, with accepted ones last.
  void sort_findings();
  void fields(Field& field);
};

}  // namespace warpsift
