#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/description.hpp"
#include "model/reach.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// How a finding compares with a baseline, or with the earlier nights of a corpus. Reports list findings in
/// this order.
enum class Status {
  broken,         ///< Its case fails here and not on the baseline.
  first_seen,     ///< No earlier night found it.
  back_again,     ///< An earlier night saw it fixed.
  none,           ///< There was nothing to compare with.
  known,          ///< It was open already.
  still_failing,  ///< Its case fails on the baseline too.
  fixed,          ///< Its case failed on the baseline or before, and passes here.
  not_retested    ///< It is open, and this run could not tell whether it still fails.
};
constexpr auto names(Status) {
  return std::array{"broken", "new", "back_again", "none", "known", "still_failing", "fixed", "not_retested"};
}

/// One distinct failure, with its smallest case.
struct Finding {
  std::string id;  ///< The same in every run that finds it.
  std::string entry;
  std::string op;
  Failure failure;                  ///< As the smallest case shows it.
  std::vector<std::string> traits;  ///< What shrinking could not remove.
  int64_t count = 0;                ///< Failing cases put down to it.
  int64_t attempts = 0;             ///< How often its case was run again,
  int64_t reproduced = 0;           ///< and how often it failed again.
  bool minimised = false;           ///< False if shrinking was cut short.
  double first_seconds = 0;         ///< How long the run took to meet it,
  int64_t first_cases = 0;          ///< and how many of the entry point's cases.
  std::string case_file;            ///< Relative to the report.
  std::string replay;               ///< A shell command.
  Status status = Status::none;
  std::string since;     ///< When a night first found it: UTC, ISO 8601.
  std::string accepted;  ///< The reason given to `accept`, if it was accepted.

  bool flaky() const { return reproduced < attempts; }
  /// Whether it makes the run red.
  bool blocks() const { return accepted.empty() && status < Status::still_failing; }
  /// It was accepted and its case passes now, so the entry should go.
  bool flagged() const { return !accepted.empty() && status == Status::fixed; }
  void fields(Field& field);
};

/// How the cases of one entry point ended.
struct Tally {
  int64_t cases = 0;      ///< Run and judged; these include the next two.
  int64_t undecided = 0;  ///< Passed, with a result too close to an edge to tell.
  int64_t failed = 0;
  int64_t declined = 0;      ///< Turned down by the target, or saved cases outside its contract.
  int64_t not_runnable = 0;  ///< The machine lacked something.

  void add(Outcome outcome, int64_t count = 1);
  Tally& operator+=(const Tally& other);
  void fields(Field& field);
};

inline constexpr int64_t most_outcomes = 10000;

/// Which of the generated cases of `check` passed.
struct Outcomes {
  std::string digest;  ///< Equal only between runs of the same cases on the same device.
  int64_t cases = 0;   ///< The first so many are covered.
  std::vector<int64_t> not_passed;

  void fields(Field& field);
};

struct EntryReport {
  std::string name;
  std::string op;
  Tally tally;
  std::vector<std::string> notes;
  std::vector<std::string> untested;  ///< What the contract or the device ruled out.
  double least_shift =
      0;  ///< The least of its cases' `Verdict::least_shift`; 0 if none tested a distribution.
  std::optional<Reach> reach;        ///< From the commands that generate cases.
  std::optional<Outcomes> outcomes;  ///< From `check`, if a case failed.

  void fields(Field& field);
};

/// What `check --baseline` compared the target with.
struct Baseline {
  std::string target;  ///< As the user named it.
  TargetInfo target_info;
  bool expect_fix = false;
  // Cases, not findings.
  int64_t broken = 0;
  int64_t fixed = 0;
  int64_t still_failing = 0;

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

/// The result of one command. reports/schemas/report.schema.json publishes its JSON.
struct Report {
  std::string version;  ///< Of warpsift.
  std::string command;
  std::string target;  ///< As the user named it.
  TargetInfo target_info;
  std::vector<std::string> overrides;  ///< Of the contract, as KEY=VALUE.
  DeviceInfo device;
  std::string host;
  uint64_t seed = 0;
  std::string started;  ///< UTC, ISO 8601.
  double seconds = 0;
  bool interrupted = false;
  std::vector<EntryReport> entries;
  std::vector<Finding> findings;         ///< What fails here, whether or not it blocks.
  std::vector<Finding> former_findings;  ///< What failed elsewhere or before: fixed, or not retested.
  std::optional<Baseline> baseline;
  std::vector<Shard> shards;            ///< The one that `fuzz --shard` ran, or all that `merge` joined.
  std::vector<int64_t> missing_shards;  ///< Those that `merge` found no report of.
  std::vector<SourceCoverage> sources;  ///< On the emulator.
  std::vector<CoveragePoint> timeline;  ///< Of a campaign; at most 256 points.
  std::vector<std::string> notes;
  std::vector<std::string> bad_files;  ///< Saved cases that could not be read, each with the cause.
  std::vector<std::string> errors;     ///< What could not run.

  Tally total() const;
  /// `--expect-fix` was given, and no case fails on the baseline and passes here.
  bool lacks_expected_fix() const;
  /// Puts both lists of findings in the order of `Status`, with accepted ones last.
  void sort_findings();
  /// 1 if a finding blocks, or else 2 with bad files, or else 3 if something could not run, or else 1 if an
  /// expected fix is lacking, or else 0.
  int exit_code() const;
  void fields(Field& field);
};

}  // namespace warpsift
