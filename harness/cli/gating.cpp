// The subcommands that gate a change.
#include "harness/cli/flags.hpp"
#include "harness/commands/commands.hpp"

namespace warpsift {
namespace {

void declare_check(const AddSubcommand& add) {
  Subcommand& command =
      add("check", "Gate a change: the saved cases, then generated ones",
          "  warpsift check\n  warpsift check --target build/mine.so --op sampler --cases 5000");
  Settings& settings = command.settings();
  add_search_flags(command);
  add_cases_flag(command, "Generated cases for each entry point (default 1000)");
  add_corpus_flag(command, "The saved cases (default: the bundled ones)");
  command.text("--verdicts", "FILE", settings.verdicts, "Write a line for each generated case");
  command.runs([&] { return report_on(settings, [&] { return check(settings); }); });
}

}  // namespace

void declare_gating(const AddSubcommand& add) { declare_check(add); }

}  // namespace warpsift
