#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "harness/supervisor/triage/attribution.hpp"
#include "harness/supervisor/triage/filing.hpp"
#include "harness/supervisor/triage/investigation.hpp"

namespace warpsift {

/// Turns failures into the report's findings, one for each distinct bug.
///
/// A failure that no known finding explains is confirmed, shrunk and filed. Failures with different statuses
/// are kept apart.
class Triage {
 public:
  Triage(const Plan& plan, ReportBuilder& builder, const Investigator& investigator, Filing filing)
      : plan_(plan),
        builder_(builder),
        investigator_(investigator),
        filing_(std::move(filing)),
        entries_(plan.entries.size()) {}

  /// Takes a failure that the report's tally has already counted, and corrects the tally if the failure is
  /// dismissed. Returns the case's final outcome, or nothing if an interrupt left that open. Any thread may
  /// call it, and it blocks while the case is shrunk.
  std::optional<Outcome> add(const FailingCase& failing) { return add(failing, true); }
  /// Takes the failure of a case that the tally does not count.
  void add_extra(std::size_t entry, const Case& value, const Failure& failure);
  /// The same for a case that is known to be minimal, and that failed on the last of `attempts` runs.
  void add_minimised(std::size_t entry, const Case& value, const Failure& failure, int64_t attempts);
  /// Whether `add` has attributed any failure to a finding.
  bool has_found() const { return found_; }

  // Call the next three before any failure is added.

  /// Marks the finding with this id as accepted, if and when it is filed.
  void accept(const std::string& id, const std::string& reason) { accepted_[id] = reason; }
  /// Registers a finding of an earlier run that the report lists, and marks it if it is accepted.
  void add_known(std::size_t entry, Finding& finding);
  /// Sets a function that is called with the entry point of each timeout that makes the run red.
  void on_blocking_timeout(std::function<void(std::size_t entry)> callback) {
    on_blocking_timeout_ = std::move(callback);
  }

 private:
  struct PerEntry {
    std::mutex mutex;
    std::map<std::pair<std::string, Status>, Attribution> rules;
  };

  Attribution& attribution(std::size_t entry, const std::string& rule, Status status);
  std::optional<Outcome> add(const FailingCase& failing, bool counted);
  std::optional<Dismissal> examine(Attribution& attribution, const FailingCase& failing);
  void file(Attribution& attribution, const FailingCase& failing, const Evidence& evidence, bool apart);
  void announce_if_blocking_timeout(std::size_t entry, const Finding& finding) const;
  void dismiss(const FailingCase& failing, const Dismissal& dismissal);

  const Plan& plan_;
  ReportBuilder& builder_;
  Investigator investigator_;
  Filing filing_;
  std::function<void(std::size_t)> on_blocking_timeout_;
  std::map<std::string, std::string> accepted_;  // The reason for each accepted id.
  std::deque<PerEntry> entries_;
  std::atomic<bool> found_{false};
};

}  // namespace warpsift
