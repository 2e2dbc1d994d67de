// The subcommands. Each throws InputError or CannotRun if it cannot begin.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "harness/supervisor/settings.hpp"
#include "model/report.hpp"

namespace warpsift {

class Session;
class Triage;

/// The regression cases, then cases that RapidCheck generates.
Report check(Settings settings);

/// Records a finding of a report as one that blocks nothing. `id` may be the start of its id.
void accept(const Settings& settings, const std::filesystem::path& report, const std::string& id,
            const std::string& reason);

/// Runs a libFuzzer campaign, whose results go in the session's report.
void fuzz(Session& session, Triage& triage);

/// Retests what earlier nights found, runs a campaign and publishes its report. Returns the exit code.
int night(Settings settings);

/// Where that report goes: in `--out`, or in a folder below it if another shard has taken that.
std::filesystem::path folder_of_night(const Settings& settings);

/// Joins the reports and corpora of a night's shards, and publishes the report. Returns the exit code.
int merge(const Settings& settings, const std::vector<std::filesystem::path>& folders);

/// Publishes a report, and only if that worked does `afterwards`. Returns the exit code.
int conclude(const Report& report, const std::filesystem::path& out,
             const std::function<void()>& afterwards = nullptr);

/// What `probe` is asked for, beyond the settings.
struct ProbeRequest {
  bool unexplained = false;  ///< Try only what is neither declared nor given a reason.
  bool saves = false;        ///< Write probe.json.
};

/// Prints the widest and strictest contract that each entry point is seen to keep. Returns the exit code.
int probe(const Settings& settings, const ProbeRequest& request);

/// Prints the ops, or with `describe_target` the target's entry points and contracts.
void list(const Settings& settings, bool describe_target);

/// Prints the arguments and contract keys of the built-in ops that `names` select, or of all if it is empty.
void print_ops_as_json(const std::vector<std::string>& names);

/// Prints a working target for an op, in "cuda" or "python".
void print_template(const std::string& op, const std::string& language);

/// What to take from a tensor file.
struct ImportRequest {
  std::filesystem::path file;
  std::string tensor;                 ///< Its name, in a file that holds several.
  std::vector<std::string> settings;  ///< KEY=VALUE for every row.
};

/// Saves a dumped tensor as a case, and prints where.
void import_case(const Settings& settings, const ImportRequest& request);

}  // namespace warpsift
