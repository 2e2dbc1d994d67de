// Which saved cases a command line names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/commands/session.hpp"
#include "harness/supervisor/storage/corpus.hpp"

namespace warpsift {

/// A case to run, on one entry point or on all of its op.
struct Task {
  SavedCase saved;
  std::string entry;
  std::optional<Finding> finding;  ///< What it stands for, if a report says.

  /// The entry points of the session's plan that it runs on.
  std::vector<std::size_t> entries_in(const Target& target) const;
};

struct Selection {
  std::vector<Task> tasks;  ///< Never empty.
  std::vector<std::string> bad_files;

  /// The one task, or an InputError that blames `flag`.
  const Task& only(const char* flag) const;
};

/// How the words on the command line are turned into cases.
struct SelectionOptions {
  std::filesystem::path report;  ///< The report in which ids are looked up.
  bool target_given = false;     ///< The user gave `--target`, so a report must not supply it.
  bool seed_given = false;       ///< The same for `--seed`.
  bool writes_report = false;  ///< The subcommand writes a report, which must not replace one that it reads.
};

/// Each word is a case file, a folder of cases, a report, or the id of a finding. `run` is narrowed to the
/// ops of these cases, and takes from a report the target, the seed and the overrides that the user left out.
Selection select_cases(const std::vector<std::string>& words, const SelectionOptions& options,
                       RunOptions& run);

/// The place of the first finding whose id is `start` or begins with it. Throws an InputError that names
/// `report` unless exactly one id does.
std::size_t index_of_id(const std::vector<const Finding*>& findings, const std::string& start,
                        const std::filesystem::path& report);

/// Whether a word could be the id of a finding, or its start.
bool looks_like_id(std::string_view word);

}  // namespace warpsift
