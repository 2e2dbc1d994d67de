// The subcommands that gate a change.
#include "harness/cli/flags.hpp"
#include "harness/commands/commands.hpp"
#include "model/errors.hpp"
#include "reports/publish.hpp"

namespace warpsift {
namespace {

void declare_check(const AddSubcommand& add) {
  Subcommand& command =
      add("check", "Gate a change: the saved cases, then generated ones",
          "  warpsift check\n  warpsift check --target build/mine.so --op sampler --cases 5000\n"
          "  warpsift check --target megatron@. --baseline megatron@../base");
  Settings& settings = command.settings();
  add_search_flags(command);
  add_cases_flag(command, "Generated cases for each entry point (default 1000)");
  add_corpus_flag(command, "The saved cases (default: the bundled ones)");
  command.text("--verdicts", "FILE", settings.verdicts, "Write a line for each generated case");
  command.text("--baseline", "TARGET", settings.baseline,
               "Excuse the failures that this other target has too");
  command.toggle("--expect-fix", settings.expect_fix,
                 "Also demand a case that fails on the baseline and passes here");
  command.toggle("--allow-narrowing", settings.allow_narrowing,
                 "Accept that the change is tested less than the baseline");
  command.toggle("--keep-going", settings.keep_going, "Run all of a long comparison, even once it is red");
  command.clears([&] { withdraw_report(settings.out); });
  command.runs([&] { return report_on(settings, [&] { return check(settings); }); });
}

void declare_accept(const AddSubcommand& add) {
  Subcommand& command = add("accept", "Record a known finding, so that it blocks nothing",
                            "  warpsift accept 3f9c01d2ab47 --reason 'Ties at k = 1; see the tracker'");
  auto& id = command.variable<std::string>();
  auto& reason = command.variable<std::string>();
  auto& report = command.variable<std::optional<std::filesystem::path>>();
  command.argument("ID", id, "A finding's id, or its start");
  command.text("--report", "PATH", report, "Where the id is looked up (default OUT/report.json)");
  command.text("--reason", "TEXT", reason, "Why it is accepted; required");
  add_out_flag(command, "The folder of the report that has it (default warpsift-out)");
  add_corpus_flag(command, "Keep it in this corpus's accepted/ (default: in warpsift-accepted)");
  command.runs([&] {
    accept(command.settings(), report.value_or(command.settings().out / "report.json"), id, reason);
    return exit_clean;
  });
}

}  // namespace

void declare_gating(const AddSubcommand& add) {
  declare_check(add);
  declare_accept(add);
}

}  // namespace warpsift
