// The groups of options that the supervisor's parts take. Each subcommand composes the groups that it needs.
// An empty optional stands for a default that depends on the device or on the target.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/clock.hpp"

namespace warpsift {

/// How warpsift was called.
struct Invocation {
  std::string program;  ///< The program as the user typed it. Replay commands begin with it.
  std::string command;  ///< The name of the subcommand, which labels its report.
  std::optional<std::filesystem::path> settings_file;  ///< The settings file, if one was read.
  std::filesystem::path project;  ///< The nearest folder that holds warpsift.toml, if there is one.
};

/// The values of `--op` and `--entry`. An empty list selects everything.
struct EntrySelection {
  std::vector<std::string> ops;  ///< Each is an op or a family of ops.
  std::vector<std::string> entries;
};

/// Which code is tested, and under which contracts.
struct TargetOptions {
  std::string name = "builtin";
  EntrySelection selection;
  std::vector<std::string> overrides;  ///< The values of `--contract`.
  /// Overrides from the settings file may be meant for ops that this run does not select.
  bool overrides_from_file = false;
  /// In a comparison, the other side: the baseline for the target, and the target for the baseline.
  std::optional<std::string> compared_with;
};

/// Where and how the target's workers run.
struct WorkerOptions {
  std::string device = "auto";
  std::string python = "python3";
  std::optional<int> jobs;
  std::optional<Seconds> timeout;
  bool exact_allocations = false;
  bool verbose = false;
};

/// Which cases are generated.
struct CaseOptions {
  uint64_t seed = 0;
  int64_t min_elements = 1;
  std::optional<int64_t> max_elements;
  std::optional<int64_t> count;  ///< The number of cases for each entry point.
};

/// How a saved case is run again.
struct RerunOptions {
  std::optional<int> repeat;
  bool sanitize = false;
};

/// How failures are turned into findings.
struct TriageOptions {
  Seconds shrink_time{30};
  /// A second folder in which each finding's case is saved as soon as it is confirmed.
  std::optional<std::filesystem::path> open_findings;
};

/// Where the report goes, and what its verdict forgives.
struct ReportOptions {
  std::filesystem::path out = "warpsift-out";
  bool allow_skip = false;
};

}  // namespace warpsift
