#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace warpsift {

using Seconds = std::chrono::duration<double>;
using Clock = std::chrono::steady_clock;

/// What the user asked for. An empty optional takes a default that depends on the device or the command.
struct Settings {
  std::string program;  ///< As the user called it; replay commands begin with it.
  std::string command;

  std::string target = "builtin";
  std::vector<std::string> ops;
  std::vector<std::string> entries;
  std::vector<std::string> overrides;
  std::string device = "auto";
  std::string python = "python3";
  bool allow_skip = false;
  bool exact_allocations = false;
  bool sanitize = false;

  uint64_t seed = 0;
  std::optional<int64_t> cases;
  int64_t min_elements = 1;
  std::optional<int64_t> max_elements;
  std::optional<int> jobs;
  std::optional<int> repeat;
  Seconds time{60};
  std::optional<Seconds> timeout;
  Seconds shrink_time{30};
  bool fail_fast = false;
  bool blind = false;

  std::optional<std::filesystem::path> corpus;
  std::filesystem::path out = "warpsift-out";
  std::optional<std::filesystem::path> verdicts;
  bool verbose = false;
};

}  // namespace warpsift
