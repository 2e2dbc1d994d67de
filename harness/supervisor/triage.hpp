#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <vector>

#include "harness/supervisor/investigation.hpp"

namespace warpsift {

/// Turns failures into the report's findings, one for each distinct failure.
///
/// A failure is put down to a known finding if it breaks the same rule and has all the traits that the
/// finding's case needs. Any other is confirmed and shrunk, so a second bug behind the same rule shows as
/// soon as one of its cases lacks a trait of the first.
class Triage {
 public:
  explicit Triage(Session& session) : session_(session), entries_(session.plan().entries.size()) {}

  /// Takes a sighting that stands for `count` failures. Any thread may call it; it waits for the shrinking.
  void add(const Sighting& sighting, int64_t count = 1);

 private:
  struct Known {
    Failure failure;
    Traits traits;
    std::string id;  // Empty for a failure that was dismissed.
  };
  struct PerEntry {
    std::mutex mutex;
    std::vector<Known> known;
  };

  Session& session_;
  std::deque<PerEntry> entries_;
};

/// Adds evidence to the report as a finding and saves its case, or adds to the finding with its id. Returns
/// the id.
std::string file_finding(Session& session, const Sighting& sighting, const Evidence& evidence, int64_t count);

}  // namespace warpsift
