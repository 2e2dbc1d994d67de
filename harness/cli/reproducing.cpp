// The subcommands for whoever gets a finding.
#include "harness/cli/flags.hpp"
#include "harness/commands/commands.hpp"

namespace warpsift {
namespace {

void add_rerun_flags(Subcommand& command) {
  command.number("--repeat", command.settings().repeat, 1, INT32_MAX,
                 "Run a case this often, or until it fails");
  command.toggle("--sanitize", command.settings().sanitize, "Run the cases under compute-sanitizer");
}

/// Keeps a replay from replacing the report that it came from.
void default_to_subfolder(Subcommand& command) {
  if (!command.typed("--out")) command.settings().out /= command.settings().command;
}

void declare_replay(const AddSubcommand& add) {
  Subcommand& command = add(
      "replay", "Run saved cases again",
      "  warpsift replay corpus/sampler --target mine.py:mask\n  warpsift replay warpsift-out/report.json");
  Settings& settings = command.settings();
  auto& paths = command.variable<std::vector<std::string>>();
  command.argument("PATH", paths, "A case, a folder of cases or a report");
  add_run_flags(command);
  add_rerun_flags(command);
  command.runs([&] {
    default_to_subfolder(command);
    const GivenFlags given{command.given("--target"), command.typed("--seed")};
    return report_on(settings, [&] { return replay(settings, given, {paths.begin(), paths.end()}); });
  });
}

void declare_shrink(const AddSubcommand& add) {
  Subcommand& command =
      add("shrink", "Minimise a failing case", "  warpsift shrink big.json --target mine.py:mask");
  Settings& settings = command.settings();
  auto& file = command.variable<std::string>();
  command.argument("CASE", file, "A case file");
  add_run_flags(command);
  add_shrink_time_flag(command);
  add_rerun_flags(command);
  command.runs([&] {
    default_to_subfolder(command);
    return report_on(settings, [&] { return shrink(settings, file); });
  });
}

}  // namespace

void declare_reproducing(const AddSubcommand& add) {
  declare_replay(add);
  declare_shrink(add);
}

}  // namespace warpsift
