#pragma once

#include <functional>
#include <optional>
#include <variant>

#include "harness/supervisor/target/target.hpp"
#include "harness/supervisor/triage/failing_case.hpp"
#include "harness/supervisor/verdict/report_builder.hpp"
#include "harness/supervisor/workers/worker_pool.hpp"

namespace warpsift {

class Comparison;

/// Runs failing cases again on a spare worker, to confirm and to shrink them. Any thread may use it.
///
/// With a `comparison`, a shrunk case keeps the status of the case that it came from.
class Investigator {
 public:
  Investigator(const Target& target, WorkerPool& workers, Comparison* comparison, Seconds shrink_time)
      : target_(target), workers_(workers), comparison_(comparison), shrink_time_(shrink_time) {}

  /// The time that shrinking one failure may take.
  Seconds shrink_time() const { return shrink_time_; }

  /// Confirms a failure in a fresh process, and shrinks it if `should_shrink` accepts the confirmed evidence.
  /// An error that cuts the shrinking short is recorded in `builder`.
  ///
  /// A wrong result that does not recur still counts as evidence. A hang is dismissed if it does not recur,
  /// even after the calls that came before it. A crash or an error is dismissed if the machine then cannot
  /// run its case at all.
  std::variant<Evidence, Dismissal> investigate(
      const FailingCase& failing, ReportBuilder& builder,
      const std::function<bool(const Evidence&)>& should_shrink) const;

  /// Shrinks a case without starting a fresh process and without confirming anything. It stops early at a
  /// case that is `small_enough`, if that is given. Returns nothing if `time` runs out.
  std::optional<Case> shrink_quickly(const FailingCase& failing, Seconds time,
                                     const std::function<bool(const Case&)>& small_enough = nullptr) const;

  /// Whether the case fails in the same way each time that it is run again.
  bool fails_steadily(const FailingCase& failing) const;

 private:
  const Target& target_;
  WorkerPool& workers_;
  Comparison* comparison_;
  Seconds shrink_time_;
};

}  // namespace warpsift
