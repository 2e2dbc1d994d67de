// The flags and steps that several subcommands share. Each function binds its flags to the options that it is
// given.
#pragma once

#include <filesystem>
#include <functional>

#include "harness/cli/subcommand.hpp"
#include "harness/commands/session.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "model/report.hpp"

namespace warpsift {

/// The flags that choose a target, its entry points and a device.
void add_target_flags(Subcommand& command, RunOptions& run);
/// The target flags, and those that every subcommand which runs cases takes.
void add_run_flags(
    Subcommand& command, RunOptions& run,
    const char* out_help =
        "The folder that receives the report and the cases of its findings (default warpsift-out)");
/// The run flags, and those that `check` and `fuzz` both take.
void add_search_flags(Subcommand& command, RunOptions& run, TriageOptions& triage, bool& fail_fast);

void add_size_flags(Subcommand& command, CaseOptions& cases);
void add_shrink_time_flag(Subcommand& command, TriageOptions& triage);
void add_cases_flag(Subcommand& command, CaseOptions& cases, const char* help);
void add_corpus_flag(Subcommand& command, CorpusOption& corpus, const char* help);
void add_out_flag(Subcommand& command, std::filesystem::path& out, const char* help);

/// Creates the folder of `--out` before the run, so that a bad path does not waste a whole run. Throws
/// InputError.
void make_out_folder(const std::filesystem::path& out);

/// Calls `run`, publishes the report that it returns in `out`, and returns the exit code.
int report_on(const std::filesystem::path& out, const std::function<Report()>& run);

}  // namespace warpsift
