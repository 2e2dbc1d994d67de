#pragma once

#include <optional>

#include "harness/supervisor/corpus.hpp"
#include "harness/supervisor/investigation.hpp"

namespace warpsift {

/// A saved case that failed, and on which of its runs.
struct SavedFailure {
  Sighting sighting;
  int64_t attempts;
};

/// Runs a saved case on an entry point of its op, and counts it in the report.
///
/// It is run `--repeat` times, or until it fails. By default that is once, and a few times on an entry point
/// that does not promise the same bits each time.
std::optional<SavedFailure> run_saved(Session& session, Worker& worker, std::size_t entry,
                                      const SavedCase& saved);

}  // namespace warpsift
