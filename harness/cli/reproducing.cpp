// The subcommands for whoever gets a finding.
#include <fmt/format.h>

#include "harness/cli/flags.hpp"
#include "harness/commands/commands.hpp"
#include "harness/commands/reproduce.hpp"
#include "model/errors.hpp"
#include "reports/publish.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

void add_rerun_flags(Subcommand& command, ReplayOptions& options, const char* out_help) {
  add_run_flags(command, options.run, out_help);
  command.number("--repeat", options.rerun.repeat, 1, INT32_MAX,
                 "Run each case this many times, or until it fails (default 1, or 16 if the contract is not "
                 "repeatable)");
  command.toggle("--sanitize", options.rerun.sanitize,
                 "Run the cases under each tool of compute-sanitizer, which needs a GPU");
}

/// The folder for the subcommand's output. Unless `--out` is on the command line, that is a subfolder named
/// after the subcommand, so that the report that is being read is not replaced.
std::filesystem::path output_folder(const Subcommand& command, const std::filesystem::path& out) {
  return command.typed("--out") ? out : out / command.invocation().command;
}

/// Removes the previous report of the same subcommand. A report of another subcommand may be this run's
/// input, so it stays.
void withdraw_own_report(const Subcommand& command, const ReplayOptions& options) {
  const std::filesystem::path out = output_folder(command, options.run.report.out);
  if (command_of_report(out) == command.invocation().command) withdraw_report(out);
}

/// Declares the arguments that name cases, and the flags for running them. Returns a function that loads
/// those cases once the flags have been read.
std::function<Selection()> add_cases_argument(Subcommand& command, ReplayOptions& options, bool writes_report,
                                              const char* out_help) {
  auto& words = command.variable<std::vector<std::string>>();
  auto& report = command.variable<std::optional<std::filesystem::path>>();
  command.argument("WHAT", words,
                   "A finding's id, a case file, a folder of cases, or a report whose findings to run");
  command.text("--report", "PATH", report,
               "The report in which to look up ids (default warpsift-out/report.json)");
  add_rerun_flags(command, options, out_help);
  return [&, writes_report] {
    std::filesystem::path& out = options.run.report.out;
    const std::filesystem::path latest = (command.typed("--out") ? ReportOptions().out : out) / "report.json";
    out = output_folder(command, out);
    return select_cases(words,
                        {.report = report.value_or(latest),
                         .target_given = command.given("--target"),
                         .seed_given = command.typed("--seed"),
                         .writes_report = writes_report},
                        options.run);
  };
}

/// Runs `replay --bisect`. Any error skips the commit, since one that does not build, or whose target has
/// changed its interface, must not be blamed.
int bisect(const Invocation& invocation, const ReplayOptions& options,
           const std::function<Selection()>& select) {
  try {
    const Selection selection = select();
    const Task& task = selection.only("--bisect");
    make_out_folder(options.run.report.out);
    const Report report = replay(invocation, options, selection);
    conclude(report, options.run.report.out);
    return bisect_status(task, report);
  } catch (const std::exception& error) {
    fmt::print(stderr, "warpsift: {}\n", printable(error.what()));
    return exit_skip_commit;
  }
}

void declare_replay(const AddSubcommand& add) {
  Subcommand& command = add("replay", "Run a finding or saved cases again, and show what differs",
                            "  warpsift replay 3fa85f6457b2\n"
                            "  warpsift replay corpus/sampler --target mine.py:mask\n"
                            "  gdb --args warpsift replay 3fa85f6457b2 --in-process\n"
                            "  git bisect run warpsift replay 3fa85f6457b2 --target vllm@. --bisect");
  auto& options = command.options<ReplayOptions>();
  auto& bisecting = command.variable<bool>();
  auto& in_process = command.variable<bool>();
  const auto select = add_cases_argument(command, options, true,
                                         "The folder that receives the report (default warpsift-out/replay)");
  command.toggle(
      "--bisect", bisecting,
      "Exit as `git bisect run` expects: 1 for the same finding, 0 for a pass and 125 for anything else");
  command.toggle(
      "--in-process", in_process,
      "Run the target in this process instead of a worker, so that a debugger or a sanitizer can follow it");
  command.clears([&] { withdraw_own_report(command, options); });
  command.runs([&, select] {
    if (in_process && (bisecting || options.rerun.sanitize))
      throw InputError("--in-process has no supervisor, which --bisect and --sanitize need");
    if (bisecting) return bisect(command.invocation(), options, select);
    const Selection selection = select();
    if (in_process) replay_in_process(command.invocation(), options, selection.only("--in-process"));
    return report_on(options.run.report.out,
                     [&] { return replay(command.invocation(), options, selection); });
  });
}

void declare_shrink(const AddSubcommand& add) {
  Subcommand& command =
      add("shrink", "Minimise a failing case", "  warpsift shrink big.json --target mine.py:mask");
  auto& options = command.options<ReplayOptions>();
  auto& file = command.variable<std::string>();
  command.argument("CASE", file, "The file of the case to shrink");
  auto& triage = command.variable<TriageOptions>();
  add_rerun_flags(command, options,
                  "The folder that receives the report and the minimised case (default warpsift-out/shrink)");
  add_shrink_time_flag(command, triage);
  command.clears([&] { withdraw_own_report(command, options); });
  command.runs([&] {
    options.run.report.out = output_folder(command, options.run.report.out);
    return report_on(options.run.report.out,
                     [&] { return shrink(command.invocation(), options, triage, file); });
  });
}

void declare_repro(const AddSubcommand& add) {
  Subcommand& command = add("repro", "Write a finding as a pytest or C++ file that needs no warpsift",
                            "  warpsift repro 3fa85f6457b2\n  warpsift repro case.json --target vllm");
  auto& options = command.options<ReplayOptions>();
  const auto select = add_cases_argument(
      command, options, false, "The folder that receives the repro files (default warpsift-out/repro)");
  command.runs([&, select] {
    const Selection selection = select();
    make_out_folder(options.run.report.out);
    return write_repros(command.invocation(), options, selection);
  });
}

void declare_report(const AddSubcommand& add) {
  Subcommand& command = add("report", "Print a stored report, and write its other formats again",
                            "  warpsift report warpsift-out\n  warpsift report night.json --out pages");
  auto& place = command.variable<std::string>();
  command.argument("DIR", place, "A report.json, or the folder that holds it");
  auto& out = command.variable<std::filesystem::path>();
  add_out_flag(
      command, out,
      "The folder that receives junit.xml, summary.md and report.html (default: the report's own folder)");
  command.runs([&] {
    const std::filesystem::path file = report_file(place);
    publish_again(file, command.typed("--out") ? out : file.parent_path());
    return exit_clean;
  });
}

}  // namespace

void declare_reproducing(const AddSubcommand& add) {
  declare_replay(add);
  declare_shrink(add);
  declare_repro(add);
  declare_report(add);
}

}  // namespace warpsift
