#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "harness/supervisor/triage/attribution.hpp"
#include "harness/supervisor/triage/filing.hpp"

namespace warpsift {

/// Turns failures into the report's findings, one for each distinct failure.
///
/// A failure that cannot be put down to a known finding is confirmed, shrunk and filed. Failures with
/// different statuses are kept apart.
class Triage {
 public:
  explicit Triage(Session& session, Comparison* comparison = nullptr)
      : session_(session), comparison_(comparison), entries_(session.plan().entries.size()) {}

  /// Takes a failure that the report's tally has counted, and corrects the tally if it proves to be none.
  /// Returns the case's final outcome, or none if an interrupt left it open. Any thread may call it; it waits
  /// for the shrinking.
  std::optional<Outcome> add(const FailingCase& failing) { return add(failing, true); }
  /// Takes a failure of a case that is no part of the tally.
  void add_extra(const FailingCase& failing) { add(failing, false); }
  /// Files a failure whose case is known to be minimal.
  void add_minimised(const FailingCase& failing, int64_t attempts);

  /// Whether `add` has put any failure down to a finding.
  bool has_found() const { return found_; }

  // These two come before any failure is added.
  /// Makes the finding `id` an accepted one, if and when it is filed.
  void accept(const std::string& id, const std::string& reason) { accepted_[id] = reason; }
  /// Tells of a finding that the report lists from an earlier run, and marks it if it is accepted.
  void know(std::size_t entry, Finding& finding);

 private:
  struct PerEntry {
    std::mutex mutex;
    std::map<std::pair<std::string, Status>, Attribution> rules;
  };

  Attribution& attribution(std::size_t entry, const std::string& rule, Status status);
  std::optional<Outcome> add(const FailingCase& failing, bool counted);
  std::optional<Dismissal> examine(Attribution& attribution, const FailingCase& failing);
  void file(Attribution& attribution, const FailingCase& failing, const Evidence& evidence, bool apart);
  /// Shortens a fuzzer's timeout for the entry point, if the finding is a hang that makes the run red.
  void hurry_repeats(std::size_t entry, const Finding& finding);
  void dismiss(const FailingCase& failing, const Dismissal& dismissal);

  Session& session_;
  Comparison* comparison_;
  std::map<std::string, std::string> accepted_;  // Reasons by id.
  std::deque<PerEntry> entries_;
  std::atomic<bool> found_{false};
};

}  // namespace warpsift
