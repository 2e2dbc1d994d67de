#pragma once

#include "harness/supervisor/storage/records.hpp"
#include "harness/supervisor/triage/triage.hpp"

namespace warpsift {

/// What the case of a recorded finding does now.
struct Retest {
  Record record;
  /// As a report would list it: `fixed` if it passes on the same kind of device and under the same contract,
  /// `not_retested` if this run cannot tell, and any other status if it fails as it did.
  Finding finding;
  std::optional<std::size_t> entry;  ///< In the session's plan.
  bool passes = false;               ///< Here, even if that proves nothing about the place where it failed.
  std::optional<Failure> other;      ///< How it fails now, if that is in another way.

  bool fails() const { return finding.status < Status::fixed; }
};

/// Runs a record's case, which must be there.
Retest retest(Session& session, Worker& worker, const Record& record);

/// A retest that did not take place, and why.
Retest not_retested(const Record& record, std::string obstacle);

/// Lists a retested finding in the session's report with its case, unless it is there already. Triage can
/// then put failures down to one that still fails.
void list_retested(Session& session, Triage& triage, const Retest& retest);

/// Gives triage the failure of a case that now fails in another way. Call it when all retests are listed.
void triage_other_failure(Session& session, Triage& triage, const Retest& retest);

/// Call it when the search is over. It counts a retest's own failure if the search met no other, and drops a
/// finding from the former ones if the search has met it.
void settle_retested(Report& report);

}  // namespace warpsift
