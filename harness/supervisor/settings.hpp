#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/shared/feedback.hpp"

namespace warpsift {

using Seconds = std::chrono::duration<double>;
using Clock = std::chrono::steady_clock;

/// The moment at which `time` from now will be up.
inline Clock::time_point deadline_in(Seconds time) {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(time);
}

/// What the user asked for. An empty optional takes a default that depends on the device or the command.
struct Settings {
  std::string program;  ///< As the user called it; replay commands begin with it.
  std::string command;
  std::optional<std::filesystem::path> file;  ///< The settings file, if one was read.
  std::filesystem::path project;  ///< The folder above this one that holds warpsift.toml, if there is one.

  std::string target = "builtin";
  std::vector<std::string> ops;
  std::vector<std::string> entries;
  std::vector<std::string> overrides;
  bool overrides_from_file = false;  ///< Then they may be for ops that are not selected.
  std::string device = "auto";
  std::string python = "python3";
  bool allow_skip = false;
  bool exact_allocations = false;
  bool sanitize = false;

  uint64_t seed = 0;
  std::optional<int64_t> cases;
  std::optional<int64_t> max_cases;
  int64_t min_elements = 1;
  std::optional<int64_t> max_elements;
  std::optional<int> jobs;
  std::optional<int> repeat;
  Seconds time{60};
  std::optional<Seconds> timeout;
  Seconds shrink_time{30};
  bool fail_fast = false;
  std::vector<Feedback> feedback{Feedback::oracle, Feedback::edges, Feedback::branches,
                                 Feedback::comparisons};

  std::optional<std::string>
      baseline;  ///< In the baseline's own settings, the target that it is compared with.
  /// What the same command line means under the baseline's own copy of the settings file, if it has one.
  std::shared_ptr<const Settings> of_baseline;
  bool expect_fix = false;
  bool allow_narrowing = false;
  bool keep_going = false;
  std::string night;
  int64_t shard_index = 0;  ///< From 1; both are 0 without `--shard`.
  int64_t shard_count = 0;

  bool checkpoints = false;  ///< Write the report after each finding, against being killed.
  std::optional<std::filesystem::path> open_findings;  ///< Where else a finding's case is saved at once.

  std::optional<std::filesystem::path> corpus;
  std::filesystem::path out = "warpsift-out";
  std::optional<std::filesystem::path> verdicts;
  bool verbose = false;
};

}  // namespace warpsift
