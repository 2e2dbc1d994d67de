// The subcommands, each with the options that it takes. Each throws InputError or CannotRun if it cannot
// begin. The subcommands that run saved cases again are in reproduce.hpp.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/commands/session.hpp"
#include "harness/supervisor/search/campaign.hpp"
#include "harness/supervisor/storage/corpus.hpp"
#include "model/report.hpp"

namespace warpsift {

/// How `check` compares the target with its baseline, which `TargetOptions::compared_with` names.
struct BaselineOptions {
  bool expect_fix = false;
  bool allow_narrowing = false;
  bool keep_going = false;
  /// What the same command line means under the baseline's own copy of the settings file, if it has one.
  std::optional<RunOptions> own_settings;
};

struct CheckOptions {
  RunOptions run;
  TriageOptions triage;
  BaselineOptions baseline;
  CorpusOption corpus;
  std::optional<std::filesystem::path> verdicts;
  bool fail_fast = false;
};

/// Runs the regression cases, and then cases that RapidCheck generates.
Report check(const Invocation& invocation, const CheckOptions& options);

struct AcceptOptions {
  std::string id;  ///< A finding's id, or a prefix of it.
  std::string reason;
  std::filesystem::path report;
  CorpusOption corpus;
};

/// Records a finding as accepted, so that it no longer makes a run red.
void accept(const Invocation& invocation, const AcceptOptions& options);

/// The place of one run of `fuzz` among the shards of a night.
struct NightOptions {
  std::string name;
  int64_t shard_index = 0;  ///< It counts from 1. Both numbers are 0 without `--shard`.
  int64_t shard_count = 0;

  bool is_shard() const { return shard_count > 0; }
};

struct FuzzOptions {
  RunOptions run;
  TriageOptions triage;
  CampaignOptions campaign;
  NightOptions night;
  CorpusOption corpus;
};

/// Retests the findings of earlier nights, runs a campaign and publishes its report. Returns the exit code.
int fuzz(const Invocation& invocation, FuzzOptions options);

/// The folder of that report: `out`, or a folder below it if another shard has claimed `out`.
std::filesystem::path fuzz_report_folder(const std::filesystem::path& out, const NightOptions& night);

struct MergeOptions {
  std::vector<std::string> folders;
  std::filesystem::path out = ReportOptions().out;
  CorpusOption corpus;
};

/// Joins the reports and corpora of a night's shards, and publishes the report. Returns the exit code.
int merge(const Invocation& invocation, const MergeOptions& options);

/// Publishes a report, and calls `afterwards` only if that succeeded. Returns the exit code.
int conclude(const Report& report, const std::filesystem::path& out,
             const std::function<void()>& afterwards = nullptr);

struct ProbeOptions {
  RunOptions run;
  bool unexplained = false;  ///< Try only what the target neither declares nor gives a reason for.
  bool saves = false;        ///< Write probe.json.
};

/// Prints the widest and strictest contract that each entry point is seen to keep. Returns the exit code.
int probe(const Invocation& invocation, const ProbeOptions& options);

/// Prints the arguments and rules of the built-in ops that `names` select, or an overview of all ops and
/// targets if it is empty.
void print_ops(const std::vector<std::string>& names);

/// Prints the arguments and contract keys of the built-in ops that `names` select, or of all if it is empty.
void print_ops_as_json(const std::vector<std::string>& names);

/// Prints a target's entry points with their contracts, and the ops that it defines.
void print_target(const Invocation& invocation, const RunOptions& options);

/// Prints a working target for an op, in "cuda" or "python".
void print_template(const std::string& op, const std::string& language);

/// What to take from a tensor file, and where to put the case.
struct ImportRequest {
  std::filesystem::path file;
  std::string tensor;                 ///< Its name, in a file that holds several.
  std::string dtype;                  ///< The dtype to round it to; empty to keep its own.
  std::vector<std::string> settings;  ///< KEY=VALUE for every row.
  std::vector<std::string> ops;
  std::filesystem::path out = ReportOptions().out;
  CorpusOption corpus;
};

/// Saves a dumped tensor as a case, and prints where.
void import_case(const ImportRequest& request);

}  // namespace warpsift
