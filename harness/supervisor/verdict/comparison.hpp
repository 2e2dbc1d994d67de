#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>

#include "harness/supervisor/target/target.hpp"
#include "harness/supervisor/triage/failing_case.hpp"
#include "harness/supervisor/verdict/rates.hpp"
#include "harness/supervisor/verdict/report_builder.hpp"
#include "harness/supervisor/workers/worker_pool.hpp"

namespace warpsift {

/// Compares a target with its baseline, by running on one side the cases that fail on the other.
///
/// A failure of the target is `still_failing` if the baseline fails the same case with the same check and
/// rule, and `broken` otherwise. A failure of the baseline is `fixed` if the target passes the case under the
/// baseline's rules and promises, `not_retested` if the target does not take the case, and `still_failing`
/// otherwise.
///
/// `side` is the target or the baseline, whichever failed the case, and `entry` is an index into its plan.
/// Any thread may call the methods. The baseline must have run some of its own cases before any failure of
/// the target is compared, and all of them before `verdict` is asked about a failure that is not plainly
/// broken.
class Comparison {
 public:
  /// What the comparison needs of each side. The report gives the number of cases that a side has run and
  /// passed.
  struct Parts {
    const Target& target;
    WorkerPool& workers;
    ReportBuilder& builder;
  };

  /// Pairs the entry points by name, and then pairs those that remain as the only ones of their op.
  /// `time_per_verdict` limits the repeated runs of `verdict`.
  Comparison(Parts change, Parts base, Seconds time_per_verdict, bool expect_fix);

  const Target& target() const { return sides_[0].target; }
  const Target& baseline() const { return sides_[1].target; }

  /// The entry point on the other side that is paired with this one, if there is one.
  std::optional<std::size_t> partner(const Target& side, std::size_t entry) const;
  /// Whether the baseline's partner of one of the target's entry points has passed any case. If it has not,
  /// it excuses nothing.
  bool has_working_baseline(std::size_t entry) const;

  /// The provisional status of a failure that a search has just met, from a single run on the other side.
  Status classify(const Target& side, const FailingCase& failing);
  /// The same for a candidate of the shrinker, which does not count towards the rates.
  Status status_of(const Target& side, std::size_t entry, const Case& value, const Failure& failure,
                   double timeout_scale);
  /// The final status of a confirmed failure. If it is intermittent on either side, the two failure rates
  /// decide. For that the case runs on `worker`, which belongs to `side`, as often as on the other side.
  Status verdict(const Target& side, Worker& worker, std::size_t entry, const Evidence& evidence);

  /// Whether a failure of the target occurs in every run and never on the baseline. Only such a failure can
  /// be judged before the baseline's own cases have shown which failures are intermittent there.
  bool is_plainly_broken(const FailingCase& failing);

  /// Tries on the baseline a case that the target declined or could not run.
  void compare_skip(std::size_t entry, const Case& value, const Verdict& verdict);
  /// Why an entry point of the target declined, or could not run, a case that the baseline ran.
  const std::map<Outcome, std::string>& skips(std::size_t entry) const { return skips_[entry]; }

 private:
  /// The failures with one check and rule that a side's own cases have shown, and the other side has not.
  struct Unshared {
    int64_t count = 0;
    int64_t lost_workers = 0;   ///< Those of them on which the other side crashed or hung.
    bool intermittent = false;  ///< One of them passed when it was run again.
  };
  struct Side : Parts {
    Plan plan;  ///< The plan for cases that come from the other side.
    std::vector<std::optional<std::size_t>> partners;
    std::vector<std::map<std::pair<Check, std::string>, Unshared>> unshared;  ///< By entry point.
    std::unique_ptr<Worker> worker;

    Reply run(std::size_t entry, const Case& value, double timeout_scale = 1);
    Unshared& unshared_like(std::size_t entry, const Failure& failure);
    Rate unshared_rate(std::size_t entry, const Failure& failure);
  };

  bool is_target(const Target& side) const { return &side == &sides_[0].target; }
  Side& own(const Target& side) { return sides_[is_target(side) ? 0 : 1]; }
  Side& other(const Target& side) { return sides_[is_target(side) ? 1 : 0]; }
  /// The other side's verdict on a case. It is `declined` if there is no partner, or no working baseline.
  Reply run_on_other(const Target& side, std::size_t entry, const Case& value, double timeout_scale = 1);
  Status status_given(const Target& side, const Failure& failure, const Verdict& there) const;

  std::array<Side, 2> sides_;  // The target comes first.
  std::vector<std::map<Outcome, std::string>> skips_;
  Seconds time_per_verdict_;
  bool expect_fix_;
  std::mutex mutex_;
};

}  // namespace warpsift
