#include "harness/cli/flags.hpp"

#include <fmt/format.h>

#include "harness/commands/commands.hpp"
#include "model/errors.hpp"
#include "reports/publish.hpp"

namespace warpsift {
namespace {

std::string checked_device(const std::string& device) {
  const bool numbered = device.starts_with("cuda:") && device.size() > 5 && device.size() < 9 &&
                        device.find_first_not_of("0123456789", 5) == std::string::npos;
  if (numbered || device == "auto" || device == "cuda" || device == "cpu") return device;
  throw InputError(fmt::format("\"{}\" is not auto, cuda, cuda:N or cpu", device));
}

}  // namespace

void add_target_flags(Subcommand& command) {
  Settings& settings = command.settings();
  command.text("--target", "TARGET", settings.target,
               "builtin (default), fault:ID, PLUGIN.so, FILE.py[:FUNCTION] or LIBRARY[:ENTRY][@CHECKOUT]");
  command.repeatable("--op", "OP", settings.ops, "An op or a family of ops; repeatable");
  command.repeatable("--entry", "NAME", settings.entries, "An entry point of the target; repeatable");
  command.repeatable("--contract", "KEY=VALUE", settings.overrides,
                     "Override a rule of the contract; repeatable");
  command.parsed(
      "--device", "DEVICE", [&](const std::string& device) { settings.device = checked_device(device); },
      "auto (default), cuda, cuda:N or cpu");
  command.text("--python", "EXE", settings.python, "The interpreter for Python targets (default python3)");
  command.toggle("--verbose", settings.verbose, "Show what the target prints");
}

void add_run_flags(Subcommand& command, const char* out_help) {
  Settings& settings = command.settings();
  add_target_flags(command);
  command.seed("--seed", settings.seed,
               "Seeds the cases and the emulator's schedule (default 0; random for fuzz)");
  command.number("--jobs", settings.jobs, 1, 256,
                 "Workers (default: one a core, but on a GPU 1, or 4 for Python)");
  command.duration("--timeout", settings.timeout,
                   "A call that takes longer hangs (default 10s on a GPU, 30s on the CPU)");
  add_out_flag(command, out_help);
  command.toggle("--allow-skip", settings.allow_skip,
                 "Accept entry points and cases that cannot run here or are declined");
  command.toggle("--exact-allocations", settings.exact_allocations,
                 "Allocate each tensor apart, for compute-sanitizer");
}

void add_search_flags(Subcommand& command) {
  add_run_flags(command);
  add_size_flags(command);
  add_shrink_time_flag(command);
  command.toggle("--fail-fast", command.settings().fail_fast, "Stop at the first finding");
}

void add_size_flags(Subcommand& command) {
  Settings& settings = command.settings();
  command.number("--min-elements", settings.min_elements, 1, most_elements,
                 "The least size budget of a case");
  command.number("--max-elements", settings.max_elements, 1, most_elements,
                 "The largest size budget (default 2^24 on a GPU, 2^18 on the CPU)");
}

void add_shrink_time_flag(Subcommand& command) {
  command.duration("--shrink-time", command.settings().shrink_time,
                   "The time to shrink one finding (default 30s)");
}

void add_cases_flag(Subcommand& command, const char* help) {
  command.number("--cases", command.settings().cases, 0, 100'000'000, help);
}

void add_corpus_flag(Subcommand& command, const char* help) {
  command.text("--corpus", "DIR", command.settings().corpus, help);
}

void add_out_flag(Subcommand& command, const char* help) {
  command.text("--out", "DIR", command.settings().out, help);
}

void make_out_folder(const Settings& settings) {
  std::error_code error;
  std::filesystem::create_directories(settings.out, error);
  if (error) throw InputError(fmt::format("--out: {}: {}", settings.out.string(), error.message()));
}

int report_on(const Settings& settings, const std::function<Report()>& run) {
  make_out_folder(settings);
  withdraw_report(settings.out);
  return conclude(run(), settings.out);
}

}  // namespace warpsift
