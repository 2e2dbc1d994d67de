// What several subcommands share.
#pragma once

#include "harness/cli/subcommand.hpp"
#include "model/report.hpp"

namespace warpsift {

/// The flags that choose a target, its entry points and a device.
void add_target_flags(Subcommand& command);
/// Those, and what every command that runs cases takes.
void add_run_flags(Subcommand& command,
                   const char* out_help = "The folder for the report and its cases (default warpsift-out)");
/// Those, and what `check` and `fuzz` both take.
void add_search_flags(Subcommand& command);

void add_size_flags(Subcommand& command);
void add_shrink_time_flag(Subcommand& command);
void add_cases_flag(Subcommand& command, const char* help);
void add_corpus_flag(Subcommand& command, const char* help);
void add_out_flag(Subcommand& command, const char* help);

/// Makes the folder of `--out`, so that one that cannot be made does not cost a whole run first.
void make_out_folder(const Settings& settings);

/// Runs a command that ends in a report, publishes the report and returns the exit code.
int report_on(const Settings& settings, const std::function<Report()>& run);

}  // namespace warpsift
