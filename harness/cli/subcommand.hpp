#pragma once

#include <any>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "harness/supervisor/options.hpp"

namespace CLI {
class App;
}

namespace warpsift {

struct FileSetting;

/// Declares the flags of one subcommand. Its methods are in parser.cpp, since CLI11 is slow to compile.
class Subcommand {
 public:
  /// Parses the command line again under another settings file, and returns the subcommand's options.
  using Reparse = std::function<std::any(const std::filesystem::path& settings_file)>;

  Subcommand(CLI::App& app, const Invocation& invocation, Reparse reparse)
      : app_(app), invocation_(invocation), reparse_(std::move(reparse)) {}

  /// How warpsift was called. It is complete once the command line and the settings file have been read.
  const Invocation& invocation() const { return invocation_; }

  /// Creates the struct of options that the subcommand's flags fill in. Call it once.
  template <class Options>
  Options& options() {
    return options_.emplace<Options>();
  }
  const std::any& any_options() const { return options_; }
  /// The options that the same command line gives under another settings file. Errors in that file are
  /// ignored, so that they do not block the change that corrects them.
  template <class Options>
  Options options_under(const std::filesystem::path& settings_file) const {
    return std::any_cast<Options>(reparse_(settings_file));
  }

  /// Creates a variable that lives as long as the subcommand, for a flag that its options do not hold.
  template <class T>
  T& variable(T value = {}) {
    const auto made = std::make_shared<T>(std::move(value));
    variables_.push_back(made);
    return *made;
  }

  /// Sets what the subcommand does once its flags have been read. `body` returns the exit code.
  void runs(std::function<int()> body) { body_ = std::move(body); }
  /// Adds a step that completes or validates the options, just before the body runs.
  void before_running(std::function<void()> step) { preparations_.push_back(std::move(step)); }
  int run() const {
    for (const std::function<void()>& step : preparations_) step();
    return body_();
  }

  /// Sets how the subcommand removes the output of an earlier run. That happens first, even if the flags have
  /// an error, so that a failed run leaves no stale report.
  void clears(std::function<void()> clearing) { clearing_ = std::move(clearing); }
  void clear() const { clearing_(); }

  /// Whether the user set the flag, on the command line or in the settings file.
  bool given(const char* flag) const;
  /// Whether the flag was on the command line.
  bool typed(const char* flag) const;

  /// Sets a flag from the settings file, unless it is set already. Throws InputError.
  void take(const FileSetting& setting);

  /// A required positional argument. The second form takes one or more words.
  void argument(const char* name, std::string& value, const char* help);
  void argument(const char* name, std::vector<std::string>& values, const char* help);

  /// A flag without a value.
  void toggle(const char* flag, bool& value, const char* help);
  /// A flag that may be given many times. `type` stands for its value in the help.
  void repeatable(const char* flag, const char* type, std::vector<std::string>& values, const char* help);
  void choice(const char* flag, std::string& value, const std::vector<std::string>& choices,
              const char* help);
  void seed(const char* flag, uint64_t& value, const char* help);

  /// A flag whose value `take` parses. `take` throws an InputError with the cause if it refuses the text.
  void parsed(const char* flag, const char* type, std::function<void(const std::string&)> take,
              const char* help);

  // For each of the next three, `value` may also be a std::optional.
  template <class T>
  void text(const char* flag, const char* type, T& value, const char* help) {
    parsed(
        flag, type, [&value](const std::string& given) { value = given; }, help);
  }
  template <class T>
  void number(const char* flag, T& value, int64_t low, int64_t high, const char* help) {
    add_number(
        flag, [&value](int64_t given) { value = given; }, low, high, help);
  }
  template <class T>
  void duration(const char* flag, T& value, const char* help) {
    add_duration(
        flag, [&value](double seconds) { value = Seconds(seconds); }, help);
  }

 private:
  void add_number(const char* flag, const std::function<void(const int64_t&)>& take, int64_t low,
                  int64_t high, const char* help);
  void add_duration(const char* flag, const std::function<void(const double&)>& take, const char* help);

  CLI::App& app_;
  const Invocation& invocation_;
  Reparse reparse_;
  std::any options_;
  std::vector<std::function<void()>> preparations_;
  std::function<int()> body_;
  std::function<void()> clearing_ = [] {};
  std::vector<std::string> from_file_;
  std::vector<std::shared_ptr<void>> variables_;
};

/// Adds a subcommand with a name, a summary and indented examples.
using AddSubcommand = std::function<Subcommand&(const char* name, const char* summary, const char* examples)>;

// Each file of this folder declares the subcommands of one job.
void declare_gating(const AddSubcommand& add);
void declare_fuzzing(const AddSubcommand& add);
void declare_reproducing(const AddSubcommand& add);
void declare_attaching(const AddSubcommand& add);

}  // namespace warpsift
