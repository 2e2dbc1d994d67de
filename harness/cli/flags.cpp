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

void add_target_flags(Subcommand& command, RunOptions& run) {
  TargetOptions& target = run.target;
  WorkerOptions& workers = run.workers;
  command.text("--target", "TARGET", target.name,
               "The code to test: builtin (default), fault:ID, PLUGIN.so, FILE.py[:FUNCTION] or "
               "LIBRARY[:ENTRY][@CHECKOUT]");
  command.repeatable("--op", "OP", target.selection.ops,
                     "Select only this op or family of ops; may be repeated");
  command.repeatable("--entry", "NAME", target.selection.entries,
                     "Select only the entry point with this full name; may be repeated");
  command.repeatable("--contract", "KEY=VALUE", target.overrides,
                     "Override a contract key in every selected entry point that has it; may be repeated");
  command.parsed(
      "--device", "DEVICE", [&](const std::string& device) { workers.device = checked_device(device); },
      "Where the kernels run: auto (default) takes a GPU if there is one, cuda or cuda:N requires one, and "
      "cpu uses the emulator");
  command.text("--python", "EXE", workers.python,
               "The interpreter that runs Python targets (default python3)");
  command.toggle("--verbose", workers.verbose, "Show everything that the target prints");
  command.before_running([&] {
    target.overrides_from_file = command.invocation().settings_file && !command.typed("--contract");
  });
}

void add_run_flags(Subcommand& command, RunOptions& run, const char* out_help) {
  add_target_flags(command, run);
  command.seed("--seed", run.cases.seed,
               "The seed of the generated cases and of the emulator's thread schedule (default 0, but random "
               "for fuzz)");
  command.number("--jobs", run.workers.jobs, 1, 256,
                 "The number of worker processes (default: one for each core on the CPU; on a GPU, 1 for a "
                 "plugin and up to 4 for a Python target, and more in a long run of fuzz)");
  command.duration("--timeout", run.workers.timeout,
                   "The time after which one call of the target counts as a hang (default 10s on a GPU and "
                   "30s on the CPU)");
  add_out_flag(command, run.report.out, out_help);
  command.toggle(
      "--allow-skip", run.report.allow_skip,
      "Do not count the run as incomplete because entry points or cases cannot run here or are declined");
  command.toggle("--exact-allocations", run.workers.exact_allocations,
                 "Give each tensor an allocation of its own, so that compute-sanitizer sees its bounds");
}

void add_search_flags(Subcommand& command, RunOptions& run, TriageOptions& triage, bool& fail_fast) {
  add_run_flags(command, run);
  add_size_flags(command, run.cases);
  add_shrink_time_flag(command, triage);
  command.toggle("--fail-fast", fail_fast, "Stop at the first finding");
}

void add_size_flags(Subcommand& command, CaseOptions& cases) {
  command.number("--min-elements", cases.min_elements, 1, most_elements,
                 "The smallest size budget of a case, which is about the number of elements in its largest "
                 "tensor (default 1)");
  command.number("--max-elements", cases.max_elements, 1, most_elements,
                 "The largest size budget of a case (default 2^24 on a GPU and 2^18 on the CPU)");
  command.before_running([&] {
    if (cases.max_elements && *cases.max_elements < cases.min_elements)
      throw InputError("--max-elements is less than --min-elements");
  });
}

void add_shrink_time_flag(Subcommand& command, TriageOptions& triage) {
  command.duration("--shrink-time", triage.shrink_time,
                   "The time that shrinking one finding's case may take (default 30s)");
}

void add_cases_flag(Subcommand& command, CaseOptions& cases, const char* help) {
  command.number("--cases", cases.count, 0, 100'000'000, help);
}

void add_corpus_flag(Subcommand& command, CorpusOption& corpus, const char* help) {
  command.text("--corpus", "DIR", corpus, help);
}

void add_out_flag(Subcommand& command, std::filesystem::path& out, const char* help) {
  command.text("--out", "DIR", out, help);
}

void make_out_folder(const std::filesystem::path& out) {
  std::error_code error;
  std::filesystem::create_directories(out, error);
  if (error) throw InputError(fmt::format("--out: {}: {}", out.string(), error.message()));
}

int report_on(const std::filesystem::path& out, const std::function<Report()>& run) {
  make_out_folder(out);
  withdraw_report(out);
  return conclude(run(), out);
}

}  // namespace warpsift
