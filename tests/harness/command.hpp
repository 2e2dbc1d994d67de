// Drives the real `warpsift` program.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/report.hpp"
#include "tests/catch.hpp"

namespace warpsift::test {

using Words = std::vector<std::string>;

struct Ran {
  int exit_code;
  std::string output;  ///< Standard output and error.
  Report report;       ///< Empty if none was written.
  std::filesystem::path out;

  bool says(const std::string& text) const { return output.find(text) != std::string::npos; }
};

/// A folder that lasts as long as the test, with an awkward name, and commands that run in it.
class Scratch {
 public:
  Scratch();
  ~Scratch();

  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }

  /// Runs a shell command in the folder.
  Ran shell(const std::string& command) const;
  /// Runs `warpsift WORDS... --out FRESH`, with `bugs` for the broken plugin.
  Ran warpsift(Words words, const std::string& bugs = "");
  /// Runs `check` or `fuzz` from an empty corpus.
  Ran search(const std::string& engine, const std::string& target, const std::string& device, Words more = {},
             const std::string& bugs = "");

 private:
  std::filesystem::path folder_;
  int runs_ = 0;
};

std::filesystem::path build_folder();
std::string program();
std::string broken_plugin();

/// False, after saying that the test is skipped, on a machine without a GPU.
bool has_gpu();

}  // namespace warpsift::test

#define WARPSIFT_TEST_ON_CPU(function, name) \
  TEST_CASE(name " on the emulator") { function("cpu"); }
#define WARPSIFT_TEST_ON_GPU(function, name)         \
  TEST_CASE(name " on a GPU", "[gpu]") {             \
    if (warpsift::test::has_gpu()) function("cuda"); \
  }

/// Two tests with one body, which sees `device`.
#define TEST_ON_BOTH_DEVICES(function, name)       \
  static void function(const std::string& device); \
  WARPSIFT_TEST_ON_CPU(function, name)             \
  WARPSIFT_TEST_ON_GPU(function, name)             \
  static void function(const std::string& device)
