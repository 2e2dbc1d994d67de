// Which saved cases a command line names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/supervisor/session.hpp"
#include "harness/supervisor/storage/corpus.hpp"

namespace warpsift {

/// A case to run, on one entry point or on all of its op.
struct Task {
  SavedCase saved;
  std::string entry;
  std::optional<Finding> finding;  ///< What it stands for, if a report says.

  /// The entry points of the session's plan that it runs on.
  std::vector<std::size_t> entries_in(const Session& session) const;
};

struct Selection {
  std::vector<Task> tasks;  ///< Never empty.
  std::vector<std::string> bad_files;

  /// The one task, or an InputError that blames `flag`.
  const Task& only(const char* flag) const;
};

/// Which flags the user gave, so that a report can supply the rest.
struct GivenFlags {
  bool target = false;
  bool seed = false;
};

/// Each word is a case, a folder of cases, a report, or the id of a finding in the report `findings`.
/// Narrows the settings to the cases' ops, and fills in what a report supplies.
Selection select_cases(Settings& settings, GivenFlags given, const std::vector<std::string>& words,
                       const std::filesystem::path& findings);

/// The place of the first finding whose id is `start` or begins with it. Throws an InputError that names
/// `report` unless exactly one id does.
std::size_t index_of_id(const std::vector<const Finding*>& findings, const std::string& start,
                        const std::filesystem::path& report);

/// Whether a word could be the id of a finding, or its start.
bool looks_like_id(std::string_view word);

}  // namespace warpsift
