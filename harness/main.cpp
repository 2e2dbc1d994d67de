// The command line.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <random>

#include "harness/commands/commands.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "model/errors.hpp"
#include "reports/publish.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

constexpr int64_t most_elements = int64_t{1} << 28;

/// The subcommands and their flags. Parsing runs the chosen subcommand.
class CommandLineTool {
 public:
  explicit CommandLineTool(const char* program) {
    settings_.program = program;
    app_.set_version_flag("--version", "warpsift " WARPSIFT_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "Examples:\n  warpsift check --target mine.py:mask\n  warpsift fuzz --target flashinfer --time 8h\n\n"
        "Exit 0: clean. 1: findings. 2: bad usage or input. 3: could not run.");
    add_check();
    add_fuzz();
    add_replay();
    add_shrink();
    add_probe();
    add_import();
    add_new();
    add_list();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? exit_clean : exit_bad_input;
    }
    if (!settings_.command.empty()) return exit_code_;
    fmt::print(stderr, "{}", app_.help());
    return exit_bad_input;
  }

 private:
  CLI::App& command(const std::string& name, const char* summary, const char* examples,
                    std::function<int(CLI::App&)> body) {
    CLI::App& command = *app_.add_subcommand(name, summary);
    command.footer(fmt::format("Examples:\n{}", examples));
    command.callback([this, name, &command, body = std::move(body)] {
      settings_.command = name;
      if (settings_.max_elements && *settings_.max_elements < settings_.min_elements) {
        throw InputError("--max-elements is less than --min-elements");
      }
      exit_code_ = body(command);
    });
    return command;
  }

  template <class T>
  static CLI::Option* add_optional(CLI::App& command, const char* flag, std::optional<T>& value,
                                   const char* help) {
    return command.add_option_function<T>(
        flag, [&value](const T& given) { value = given; }, help);
  }

  template <class T>
  static void add_duration(CLI::App& command, const char* flag, T& value, const char* help) {
    const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    command
        .add_option_function<double>(
            flag, [&value](double seconds) { value = Seconds(seconds); }, help)
        ->transform(CLI::AsNumberWithUnit(units).description(""))
        ->check(CLI::Range(1e-3, 1e8).description(""))
        ->type_name("TIME");
  }

  static CLI::Option* add_repeatable(CLI::App& command, const char* flag, std::vector<std::string>& values,
                                     const char* help) {
    return command.add_option(flag, values, help)->allow_extra_args(false);
  }

  void add_target_flags(CLI::App& command) {
    command.add_option(
        "--target", settings_.target,
        "builtin (default), fault:ID, PLUGIN.so, FILE.py[:FUNCTION] or LIBRARY[:ENTRY][@CHECKOUT]");
    add_repeatable(command, "--op", settings_.ops, "An op or a family of ops; repeatable");
    add_repeatable(command, "--entry", settings_.entries, "An entry point of the target; repeatable");
    add_repeatable(command, "--contract", settings_.overrides, "Override a rule of the contract; repeatable")
        ->type_name("KEY=VALUE");
    command.add_option("--device", settings_.device, "auto (default), cuda, cuda:N or cpu")
        ->check([](const std::string& device) {
          const bool numbered = device.starts_with("cuda:") && device.size() > 5 && device.size() < 9 &&
                                device.find_first_not_of("0123456789", 5) == std::string::npos;
          const bool valid = numbered || device == "auto" || device == "cuda" || device == "cpu";
          return valid ? "" : fmt::format("\"{}\" is not auto, cuda, cuda:N or cpu", device);
        });
    command.add_option("--python", settings_.python, "The interpreter for Python targets (default python3)");
    command.add_flag("--verbose", settings_.verbose, "Show what the target prints");
  }

  void add_run_flags(CLI::App& command) {
    add_target_flags(command);
    command
        .add_option("--seed", settings_.seed,
                    "Seeds the cases and the emulator's schedule (default 0; random for fuzz)")
        ->check(CLI::NonNegativeNumber.description(""));
    add_optional(command, "--jobs", settings_.jobs,
                 "Workers (default: one a core, but on a GPU 1, or 4 for Python)")
        ->check(CLI::Range(1, 256));
    add_duration(command, "--timeout", settings_.timeout,
                 "A call that takes longer hangs (default 10s on a GPU, 30s on the CPU)");
    command
        .add_option("--out", settings_.out, "The folder for the report and its cases (default warpsift-out)")
        ->type_name("DIR");
    command.add_flag("--allow-skip", settings_.allow_skip, "Accept entry points that cannot run here");
    command.add_flag("--exact-allocations", settings_.exact_allocations,
                     "Allocate each tensor apart, for compute-sanitizer");
  }

  void add_size_flags(CLI::App& command) {
    command.add_option("--min-elements", settings_.min_elements, "The least size budget of a case")
        ->check(CLI::Range(int64_t{1}, most_elements).description(""));
    add_optional(command, "--max-elements", settings_.max_elements,
                 "The largest size budget (default 2^24 on a GPU, 2^18 on the CPU)")
        ->check(CLI::Range(int64_t{1}, most_elements).description(""));
  }

  void add_cases_flag(CLI::App& command, const char* help) {
    add_optional(command, "--cases", settings_.cases, help)
        ->check(CLI::Range(0, 100'000'000).description(""));
  }

  void add_corpus_flag(CLI::App& command, const char* help) {
    add_optional(command, "--corpus", settings_.corpus, help)->type_name("DIR");
  }

  void add_shrink_time_flag(CLI::App& command) {
    add_duration(command, "--shrink-time", settings_.shrink_time,
                 "The time to shrink one finding (default 30s)");
  }

  void add_search_flags(CLI::App& command) {
    add_run_flags(command);
    add_size_flags(command);
    add_shrink_time_flag(command);
    command.add_flag("--fail-fast", settings_.fail_fast, "Stop at the first finding");
  }

  void add_repeat_flag(CLI::App& command) {
    add_optional(command, "--repeat", settings_.repeat, "Run a case this often, or until it fails")
        ->check(CLI::PositiveNumber.description(""));
  }

  /// Runs a command that ends in a report. A folder that cannot be made should not cost a whole run first.
  int report_on(const std::function<Report()>& run) const {
    std::error_code error;
    std::filesystem::create_directories(settings_.out, error);
    if (error) throw InputError(fmt::format("--out: {}: {}", settings_.out.string(), error.message()));
    return publish(run(), settings_.out);
  }

  /// Keeps a replay from replacing the report that it came from.
  void default_to_subfolder(const CLI::App& command) {
    if (command.count("--out") == 0) settings_.out /= settings_.command;
  }

  void add_check() {
    CLI::App& check =
        command("check", "Gate a change: the saved cases, then generated ones",
                "  warpsift check\n  warpsift check --target build/mine.so --op sampler --cases 5000",
                [this](CLI::App&) { return report_on([&] { return warpsift::check(settings_); }); });
    add_search_flags(check);
    add_cases_flag(check, "Generated cases for each entry point (default 1000)");
    add_corpus_flag(check, "The saved cases (default: the bundled ones)");
    add_optional(check, "--verdicts", settings_.verdicts, "Write a line for each generated case")
        ->type_name("FILE");
  }

  void add_fuzz() {
    CLI::App& fuzz =
        command("fuzz", "Search with libFuzzer for as long as you like",
                "  warpsift fuzz --target flashinfer --time 8h --corpus nightly", [this](CLI::App& self) {
                  if (self.count("--seed") == 0) settings_.seed = std::random_device()();
                  return report_on([&] { return warpsift::fuzz(settings_); });
                });
    add_search_flags(fuzz);
    add_duration(fuzz, "--time", settings_.time, "How long, such as 90s, 20m or 8h (default 60s)");
    fuzz.add_flag("--no-feedback", settings_.blind, "Draw every case afresh, to measure what guidance adds");
    fuzz.add_flag("--sanitize", settings_.sanitize,
                  "Also run cases with new coverage under compute-sanitizer");
    add_corpus_flag(fuzz, "Where seeds and open findings are kept and resumed (default OUT/corpus)");
  }

  void add_replay() {
    CLI::App& replay = command(
        "replay", "Run saved cases again",
        "  warpsift replay corpus/sampler --target mine.py:mask\n  warpsift replay warpsift-out/report.json",
        [this](CLI::App& self) {
          default_to_subfolder(self);
          const GivenFlags given{self.count("--target") > 0, self.count("--seed") > 0};
          return report_on([&] {
            return warpsift::replay(settings_, given, {paths_.begin(), paths_.end()});
          });
        });
    replay.add_option("PATH", paths_, "A case, a folder of cases or a report")->required();
    add_run_flags(replay);
    add_repeat_flag(replay);
    replay.add_flag("--sanitize", settings_.sanitize, "Run the cases under compute-sanitizer");
  }

  void add_shrink() {
    CLI::App& shrink = command("shrink", "Minimise a failing case",
                               "  warpsift shrink big.json --target mine.py:mask", [this](CLI::App& self) {
                                 default_to_subfolder(self);
                                 return report_on([&] { return warpsift::shrink(settings_, word_); });
                               });
    shrink.add_option("CASE", word_, "A case file")->required();
    add_run_flags(shrink);
    add_shrink_time_flag(shrink);
    add_repeat_flag(shrink);
    shrink.add_flag("--sanitize", settings_.sanitize, "Run the cases under compute-sanitizer");
  }

  void add_probe() {
    CLI::App& probe =
        command("probe", "Find out which contract a kernel follows", "  warpsift probe --target mine.py:mask",
                [this](CLI::App&) { return warpsift::probe(settings_); });
    add_run_flags(probe);
    add_size_flags(probe);
    add_cases_flag(probe, "Small cases for each candidate (default 400)");
  }

  void add_import() {
    CLI::App& import = command("import", "Turn logits dumped from a real run into a case",
                               "  warpsift import logits.npy --set top_k=50\n"
                               "  warpsift import step.safetensors --tensor scores --corpus nightly",
                               [this](CLI::App&) {
                                 import_case(settings_, import_);
                                 return exit_clean;
                               });
    import.add_option("FILE", import_.file, "A .npy or .safetensors file of float32, float16 or bfloat16")
        ->required();
    add_repeatable(import, "--op", settings_.ops, "The case's op (default sampler.filter)");
    import.add_option("--tensor", import_.tensor, "Which tensor of a .safetensors file (default logits)");
    add_repeatable(import, "--set", import_.settings,
                   "Set temperature, top_k, top_p or min_p in every row; repeatable")
        ->type_name("KEY=VALUE");
    import.add_option("--out", settings_.out, "The case goes in this folder's cases/ (default warpsift-out)")
        ->type_name("DIR");
    add_corpus_flag(import, "Put it among this corpus's fuzzing seeds instead");
  }

  void add_new() {
    CLI::App& fresh = command("new", "Print a working target to start from",
                              "  warpsift new sampler.filter --lang python > mine.py", [this](CLI::App&) {
                                print_template(word_, language_);
                                return exit_clean;
                              });
    fresh.add_option("OP", word_, "The op that it implements")->required();
    fresh.add_option("--lang", language_, "Its language (default python)")
        ->check(CLI::IsMember({"cuda", "python"}));
  }

  void add_list() {
    add_target_flags(
        command("list", "Show the ops and targets, an op's arguments, or a target's contracts",
                "  warpsift list\n  warpsift list --op kv.write\n  warpsift list --target builtin",
                [this](CLI::App& self) {
                  list(settings_, self.count("--target") > 0);
                  return exit_clean;
                }));
  }

  CLI::App app_{"Finds inputs on which an LLM-inference kernel gives a wrong answer.", "warpsift"};
  Settings settings_;
  ImportRequest import_;
  std::vector<std::string> paths_;
  std::string word_;
  std::string language_ = "python";
  int exit_code_ = exit_clean;
};

int complain(std::string_view message, int exit_code) {
  fmt::print(stderr, "warpsift: {}\n", printable(message));
  return exit_code;
}

}  // namespace
}  // namespace warpsift

int main(int argc, char** argv) {
  using namespace warpsift;
  catch_interrupts();
  try {
    return CommandLineTool(argv[0]).run(argc, argv);
  } catch (const InputError& error) {
    return complain(error.what(), exit_bad_input);
  } catch (const std::exception& error) {
    return complain(error.what(), exit_cannot_run);
  } catch (const Interrupted&) {
    return complain("interrupted", exit_cannot_run);
  }
}
