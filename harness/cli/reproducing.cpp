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

void add_rerun_flags(Subcommand& command) {
  add_run_flags(command);
  command.number("--repeat", command.settings().repeat, 1, INT32_MAX,
                 "Run a case this often, or until it fails");
  command.toggle("--sanitize", command.settings().sanitize, "Run the cases under compute-sanitizer");
}

/// Keeps a replay from replacing the report that it came from.
void default_to_subfolder(Subcommand& command) {
  if (!command.typed("--out")) command.settings().out /= command.settings().command;
}

/// Withdraws the last report of the same subcommand. One of another subcommand may be this run's input.
void withdraw_own_report(Subcommand& command) {
  const Settings& settings = command.settings();
  const std::filesystem::path out = command.typed("--out") ? settings.out : settings.out / settings.command;
  if (command_of_report(out) == settings.command) withdraw_report(out);
}

/// Declares the words that name cases. The result reads them, once the flags are known.
std::function<Selection()> add_cases_argument(Subcommand& command) {
  auto& words = command.variable<std::vector<std::string>>();
  auto& report = command.variable<std::optional<std::filesystem::path>>();
  command.argument("WHAT", words, "A finding's id, a case, a folder of cases or a report");
  command.text("--report", "PATH", report, "Where ids are looked up (default warpsift-out/report.json)");
  add_rerun_flags(command);
  return [&] {
    Settings& settings = command.settings();
    const std::filesystem::path latest =
        (command.typed("--out") ? Settings().out : settings.out) / "report.json";
    default_to_subfolder(command);
    return select_cases(settings, {command.given("--target"), command.typed("--seed")}, words,
                        report.value_or(latest));
  };
}

/// A commit that does not build, or whose target has changed its form, must not be blamed.
int bisect(const Settings& settings, const std::function<Selection()>& select) {
  try {
    const Selection selection = select();
    const Task& task = selection.only("--bisect");
    make_out_folder(settings);
    const Report report = replay(settings, selection);
    conclude(report, settings.out);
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
  Settings& settings = command.settings();
  auto& bisecting = command.variable<bool>();
  auto& in_process = command.variable<bool>();
  const auto select = add_cases_argument(command);
  command.toggle("--bisect", bisecting,
                 "Exit 1 for the same finding, 0 for a pass and 125 for anything else");
  command.toggle("--in-process", in_process,
                 "Run the target in this very process, for a debugger or a sanitizer");
  command.clears([&] { withdraw_own_report(command); });
  command.runs([&, select] {
    if (in_process && (bisecting || settings.sanitize))
      throw InputError("--in-process has no supervisor, which --bisect and --sanitize need");
    if (bisecting) return bisect(settings, select);
    const Selection selection = select();
    if (in_process) replay_in_process(settings, selection.only("--in-process"));
    return report_on(settings, [&] { return replay(settings, selection); });
  });
}

void declare_shrink(const AddSubcommand& add) {
  Subcommand& command =
      add("shrink", "Minimise a failing case", "  warpsift shrink big.json --target mine.py:mask");
  Settings& settings = command.settings();
  auto& file = command.variable<std::string>();
  command.argument("CASE", file, "A case file");
  add_rerun_flags(command);
  add_shrink_time_flag(command);
  command.clears([&] { withdraw_own_report(command); });
  command.runs([&] {
    default_to_subfolder(command);
    return report_on(settings, [&] { return shrink(settings, file); });
  });
}

void declare_repro(const AddSubcommand& add) {
  Subcommand& command = add("repro", "Write a finding as a pytest or C++ file that needs no warpsift",
                            "  warpsift repro 3fa85f6457b2\n  warpsift repro case.json --target vllm");
  const auto select = add_cases_argument(command);
  command.runs([&, select] {
    const Selection selection = select();
    make_out_folder(command.settings());
    return write_repros(command.settings(), selection);
  });
}

void declare_report(const AddSubcommand& add) {
  Subcommand& command = add("report", "Print a stored report, and write its other formats again",
                            "  warpsift report warpsift-out\n  warpsift report night.json --out pages");
  auto& place = command.variable<std::string>();
  command.argument("DIR", place, "A report, or its folder");
  add_out_flag(command, "The folder for junit.xml, summary.md and report.html (default: the report's)");
  command.runs([&] {
    const std::filesystem::path file = report_file(place);
    publish_again(file, command.typed("--out") ? command.settings().out : file.parent_path());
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
