#pragma once

#include <optional>
#include <string>

#include "harness/supervisor/storage/records.hpp"
#include "harness/supervisor/triage/triage.hpp"

namespace warpsift {

/// The result of running a recorded finding's case again.
struct Retest {
  Record record;
  /// The finding as this run's report would list it. Its status is `fixed` if the case passes on the same
  /// kind of device and under the same contract, and `not_retested` if this run cannot tell. Any other status
  /// means that the case fails as it did before.
  Finding finding;
  std::optional<std::size_t> entry;  ///< The index of its entry point in this run's plan.
  bool passes = false;           ///< The case passes here, even if that proves nothing about where it failed.
  std::optional<Failure> other;  ///< The case's failure, if it now fails in another way.

  bool fails() const { return finding.status < Status::fixed; }
};

/// Runs the cases of recorded findings on a target.
class Retester {
 public:
  Retester(const Target& target, const ReplayCommands& replays, RerunOptions rerun = {})
      : target_(target), replays_(replays), rerun_(rerun) {}

  /// Whether this run's plan has the entry point of a record.
  bool has_entry_of(const Record& record) const;
  /// Runs a record's case. The record must have one.
  Retest run(Worker& worker, const Record& record) const;

 private:
  /// Runs the case with the seed of the run that recorded it, under `contract`.
  Verdict run_under(const Contract& contract, Worker& worker, std::size_t entry, const Record& record) const;
  /// Why a case that passes here may not be fixed. The text is empty if it is fixed.
  std::string doubt_about_pass(Worker& worker, std::size_t entry, const Record& record) const;

  const Target& target_;
  const ReplayCommands& replays_;
  RerunOptions rerun_;
};

/// A retest that did not take place, because of `obstacle`.
Retest not_retested(const Record& record, std::string obstacle);

/// Lists a retested finding in the report and saves its case, unless the report already has it. If it still
/// fails, triage can from then on attribute failures to it. No other thread may be filing findings.
void list_retested(ReportBuilder& builder, Triage& triage, const Retest& retest);

/// If the case now fails in another way, hands that failure to triage. Call it when all retests are listed.
void triage_other_failure(Triage& triage, const Retest& retest);

/// Call it when the search is over. A retested finding that the search never met gets a count of 1, and a
/// former finding that the search did meet is dropped from the former ones.
void settle_retested(Report& report);

}  // namespace warpsift
