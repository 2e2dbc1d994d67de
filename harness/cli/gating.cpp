// The subcommands that gate a change.
#include "harness/cli/flags.hpp"
#include "harness/commands/commands.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "model/errors.hpp"
#include "model/files.hpp"
#include "reports/publish.hpp"

namespace warpsift {
namespace {

/// The baseline's own copy of the settings file that was read, if it has one.
std::optional<std::filesystem::path> baseline_settings_file(const Invocation& invocation,
                                                            const TargetOptions& target) {
  const std::optional<SourceTrees> trees = invocation.settings_file ? source_trees_of(target) : std::nullopt;
  if (!trees) return std::nullopt;
  const std::filesystem::path ours = std::filesystem::weakly_canonical(*invocation.settings_file);
  const std::filesystem::path theirs = trees->other / ours.lexically_relative(trees->own);
  return is_inside(ours, trees->own) && exists(theirs) ? std::optional(theirs) : std::nullopt;
}

/// The settings file is part of the change under review, so the baseline runs under its own copy.
void read_baseline_settings(const Subcommand& command, CheckOptions& options) {
  const auto file = baseline_settings_file(command.invocation(), options.run.target);
  if (!file) return;
  auto theirs = command.options_under<CheckOptions>(*file);
  theirs.run.target.overrides_from_file = options.run.target.overrides_from_file;
  options.baseline.own_settings = theirs.run;
  // A change must not be able to permit its own narrowing by editing the settings file.
  options.baseline.allow_narrowing &= theirs.baseline.allow_narrowing;
}

void declare_check(const AddSubcommand& add) {
  Subcommand& command =
      add("check", "Gate a change: run the saved regression cases, and then generated ones",
          "  warpsift check\n  warpsift check --target build/mine.so --op sampler --cases 5000\n"
          "  warpsift check --target megatron@. --baseline megatron@../base");
  auto& options = command.options<CheckOptions>();
  add_search_flags(command, options.run, options.triage, options.fail_fast);
  add_cases_flag(command, options.run.cases,
                 "The number of cases to generate for each entry point (default 1000, unless the entry point "
                 "declares another)");
  add_corpus_flag(command, options.corpus,
                  "The folder of saved regression cases and accepted findings (default: the bundled cases)");
  command.text("--verdicts", "FILE", options.verdicts,
               "Write the outcome of every generated case to this file, one line for each");
  command.text("--baseline", "TARGET", options.run.target.compared_with,
               "Compare with this other target, such as the code before the change, and excuse the failures "
               "that it has too");
  command.toggle("--expect-fix", options.baseline.expect_fix,
                 "With --baseline, also require a case that fails on the baseline and passes on the target");
  command.toggle("--allow-narrowing", options.baseline.allow_narrowing,
                 "With --baseline, allow the target to be tested less than the baseline, such as under a "
                 "narrower contract");
  command.toggle(
      "--keep-going", options.baseline.keep_going,
      "With --baseline, run every case of a long comparison instead of stopping at the first broken finding");
  command.clears([&] { withdraw_report(options.run.report.out); });
  command.runs([&] {
    read_baseline_settings(command, options);
    return report_on(options.run.report.out, [&] { return check(command.invocation(), options); });
  });
}

void declare_accept(const AddSubcommand& add) {
  Subcommand& command = add("accept", "Record a known finding, so that it no longer makes a run fail",
                            "  warpsift accept 3f9c01d2ab47 --reason 'Ties at k = 1; see the tracker'");
  auto& options = command.options<AcceptOptions>();
  auto& report = command.variable<std::optional<std::filesystem::path>>();
  auto& out = command.variable(ReportOptions().out);
  command.argument("ID", options.id, "The id of the finding, or a prefix of at least four characters");
  command.text("--report", "PATH", report, "The report in which to look up the id (default OUT/report.json)");
  command.text("--reason", "TEXT", options.reason,
               "Why the finding is accepted, such as a link to its ticket (required)");
  add_out_flag(command, out, "The folder of the run that reported the finding (default warpsift-out)");
  add_corpus_flag(
      command, options.corpus,
      "Keep the record in this corpus's accepted/ folder (default: the folder warpsift-accepted)");
  command.runs([&] {
    options.report = report.value_or(out / "report.json");
    accept(command.invocation(), options);
    return exit_clean;
  });
}

}  // namespace

void declare_gating(const AddSubcommand& add) {
  declare_check(add);
  declare_accept(add);
}

}  // namespace warpsift
