#pragma once

#include "harness/supervisor/records.hpp"
#include "harness/supervisor/triage.hpp"

namespace warpsift {

/// What the case of a recorded finding does now.
struct Retest {
  Record record;
  /// As a report would list it: `known` if the case fails as it did, `fixed` if it passes on the same kind
  /// of device and under the same contract, or else `not_retested`.
  Finding finding;
  bool passes = false;  ///< Here, even if that proves nothing about the place where it failed.

  bool fails() const { return finding.status == Status::known; }
};

/// Runs a record's case. One that now fails in another way goes to `triage`. The worker follows the session's
/// plan again afterwards.
Retest retest(Session& session, Worker& worker, Triage& triage, const Record& record);

/// A retest that did not take place.
Retest not_retested(const Record& record);

/// Lists a retested finding in the report that will be written to `out`, with its case, unless it is there
/// already. Returns the report's.
Finding& list_retested(Report& report, const Retest& retest, const std::filesystem::path& out);

/// The finding `id` among `findings`, or null.
Finding* find_finding(std::vector<Finding>& findings, const std::string& id);

}  // namespace warpsift
