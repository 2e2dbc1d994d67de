// Which saved cases a command line names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/commands/session.hpp"
#include "harness/supervisor/storage/corpus.hpp"

namespace warpsift {

/// A case to run, either on one entry point or on every entry point of its op.
struct Task {
  SavedCase saved;
  std::string entry;
  std::optional<Finding> finding;  ///< The finding that the case belongs to, if a report says so.

  /// The indices of the target's entry points on which the case runs.
  std::vector<std::size_t> entries_in(const Target& target) const;
};

struct Selection {
  std::vector<Task> tasks;  ///< Never empty.
  std::vector<std::string> bad_files;

  /// The only task. Throws an InputError that names `flag` if there are several.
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

/// The index of the first finding whose id is `start` or begins with it. Throws an InputError that names
/// `report` unless exactly one id matches.
std::size_t index_of_id(const std::vector<const Finding*>& findings, const std::string& start,
                        const std::filesystem::path& report);

/// Whether a word could be the id of a finding, or its start.
bool looks_like_id(std::string_view word);

}  // namespace warpsift
