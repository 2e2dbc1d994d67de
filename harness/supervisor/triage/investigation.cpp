#include "harness/supervisor/triage/investigation.hpp"

#include "harness/shared/properties.hpp"
#include "harness/supervisor/triage/contract_hints.hpp"
#include "harness/supervisor/triage/shrinker.hpp"
#include "harness/supervisor/verdict/comparison.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

/// A hang is confirmed only if it outlasts this many timeouts.
constexpr double confirming_timeout_scale = 3;

/// A case that fails this many times in a row counts as steady. Any other gets enough runs to measure its
/// rate.
constexpr int64_t runs_to_trust = 10;
/// A slow case needs fewer runs, since its shrunk form is measured again.
constexpr int64_t slow_runs_to_trust = 3;
constexpr Seconds slow_run{0.5};
constexpr int64_t runs_to_rate = 20;
/// A candidate of an intermittent failure gets enough runs to fail this many times on average, if it fails as
/// often as the original.
constexpr int64_t expected_failures = 4;
constexpr int rapidcheck_offers = 40;
/// A case that takes this share of a timeout when it is run again may well have timed out on a busy machine.
constexpr double slow_share = 0.25;

class Investigation {
 public:
  Investigation(const Target& target, Worker& worker, const FailingCase& failing, Comparison* comparison,
                Seconds shrink_time)
      : target_(target),
        worker_(worker),
        failing_(failing),
        entry_(target.entry(failing.entry)),
        comparison_(comparison),
        shrink_time_(shrink_time),
        evidence_{.value = failing.value, .failure = failing.failure, .status = failing.status},
        candidate_timeout_(worker.timeout()) {
    worker_.sanitize(sanitizer_of(failing.failure));
  }

  std::variant<Evidence, Dismissal> run(ReportBuilder& builder,
                                        const std::function<bool(const Evidence&)>& should_shrink) {
    // If anything cuts the investigation short, the evidence so far is still reported.
    try {
      if (shrink_before_confirming(should_shrink)) return evidence_;
      const bool came_again = confirm();
      if (is_dismissed()) return alone_;
      evidence_.status = status_of(evidence_);
      if (came_again && should_shrink(evidence_)) shrink();
    } catch (const Interrupted&) {
      // The report says that the run was interrupted.
    } catch (const BadDefinition& error) {
      if (evidence_.reproduced == 0) throw;
      builder.record_bad_definition(error);
    } catch (const CannotRun& error) {
      if (evidence_.reproduced == 0) throw;
      builder.edit([&](Report& report) { report.errors.emplace_back(error.what()); });
    }
    if (is_dismissed()) return alone_;
    return evidence_;
  }

  std::optional<Case> run_quickly(Clock::time_point deadline,
                                  const std::function<bool(const Case&)>& small_enough) {
    Failure latest = evidence_.failure;
    std::optional<Case> early;
    CaseShrinker shrinker(evidence_.value, entry_.contract, [&](const Case& candidate) {
      if (Clock::now() > deadline || interrupted()) throw OutOfTime{};
      if (!still_fails(candidate, 1, latest)) return false;
      if (!small_enough || !small_enough(candidate)) return true;
      early = candidate;
      throw OutOfTime{};
    });
    return search(shrinker, false) ? std::optional(shrinker.best()) : early;
  }

  bool run_again() {
    for (int64_t i = 0; i < runs_to_trust && !costly_; ++i) {
      const std::optional<Failure> seen = attempt(failing_.value, 1);
      if (!seen || !seen->same_kind(failing_.failure)) return false;
    }
    return true;
  }

 private:
  struct OutOfTime {};

  bool is_dismissed() const {
    const bool gave_no_result =
        evidence_.failure.check == Check::crash || evidence_.failure.check == Check::error;
    return evidence_.reproduced == 0 &&
           (is_hang() || (gave_no_result && alone_.outcome == Outcome::not_runnable));
  }

  Status status_of(const Evidence& evidence) const {
    if (comparison_ != nullptr) return comparison_->verdict(target_, worker_, failing_.entry, evidence);
    // The provisional status may rest on the case having passed once, which says nothing about an
    // intermittent failure.
    return !evidence.flaky() && evidence.value.after.empty() ? failing_.status : Status::none;
  }

  /// Whether a candidate fails in the same way as `latest`. If it does, its failure replaces `latest`.
  bool still_fails(const Case& candidate, int64_t tries, Failure& latest) {
    const double timeout_scale = is_hang() ? shrinking_timeout_scale : 1;
    for (int64_t i = 0; i < tries; ++i) {
      std::optional<Failure> seen = attempt(
          candidate, is_timeout(evidence_.failure) ? candidate_timeout_.timeout_scale() : timeout_scale);
      if (!seen) continue;
      if (!seen->same_kind(latest)) return false;
      // One run on the other side says little about an intermittent failure, so only its final case is
      // compared.
      if (comparison_ != nullptr && !evidence_.flaky() &&
          comparison_->status_of(target_, failing_.entry, candidate, *seen, timeout_scale) !=
              evidence_.status)
        return false;
      latest = std::move(*seen);
      return true;
    }
    return false;
  }

  bool is_hang() const { return evidence_.failure.check == Check::hang; }

  std::optional<Failure> attempt(const Case& value, double timeout_scale) {
    if (interrupted()) throw Interrupted{};
    // A case with a history depends on the state of the process, so it always gets a new process.
    if (!value.after.empty()) worker_.stop();
    worker_.ensure_started();
    const Clock::time_point start = Clock::now();
    Reply reply = worker_.run(failing_.entry, value, timeout_scale);
    latest_time_ = Clock::now() - start;
    latest_run_ = {reply.verdict->outcome, latest_time_ > worker_.timeout() * slow_share};
    if (reply.verdict->ran() && !reply.worker_lost) candidate_timeout_.note_return(latest_time_);
    costly_ = reply.worker_lost || is_hang() || !value.after.empty();
    return std::move(reply.verdict->failure);
  }

  /// Runs a case in a fresh worker, and repeats it until it is clear how often it fails. The first failure
  /// that it shows there, of whatever kind, replaces `failure`.
  Evidence measure(const Case& value, const Failure& failure) {
    worker_.stop();
    Evidence measured{.value = value, .failure = failure, .status = evidence_.status};
    first_run_failed_ = false;
    do {
      std::optional<Failure> seen = attempt(value, confirming_timeout_scale);
      if (seen && measured.reproduced++ == 0) measured.failure = std::move(*seen);
      if (++measured.attempts == 1) first_run_failed_ = measured.reproduced == 1;
    } while (needs_more_runs(measured));
    return measured;
  }

  bool needs_more_runs(const Evidence& measured) const {
    if (costly_) return measured.reproduced == 0 && !is_hang() && measured.attempts < expected_failures;
    if (measured.reproduced < measured.attempts) return measured.attempts < runs_to_rate;
    return measured.attempts < (latest_time_ > slow_run ? slow_runs_to_trust : runs_to_trust);
  }

  bool confirm() {
    evidence_ = measure(failing_.value, failing_.failure);
    alone_ = latest_run_;
    alone_.slow &= !was_quick_;
    // A case that is slow on its own needs no earlier calls to explain its timeout.
    if (is_hang() && evidence_.reproduced == 0 && alone_.slow) return false;
    if (!first_run_failed_ && evidence_.reproduced == runs_to_rate - 1) try_after({failing_.value});
    for (const std::vector<Origin>* history : {&failing_.earlier, &failing_.long_history}) {
      if (evidence_.reproduced > 0 || history->empty()) continue;
      std::vector<Case> cases;
      for (const Origin& origin : *history) cases.push_back(case_at(target_.plan(), origin));
      try_after(std::move(cases));
    }
    return evidence_.reproduced > 0;
  }

  /// Runs the case after `history`, and takes that as the evidence if it breaks the same rule.
  void try_after(std::vector<Case> history) {
    Case value = failing_.value;
    value.after = std::move(history);
    Evidence found = measure(value, failing_.failure);
    if (found.reproduced > 0 && found.failure.rule == evidence_.failure.rule) evidence_ = std::move(found);
  }

  /// A timeout that recurs at once is shrunk before it is confirmed, so that only its smallest case has to
  /// outlast the long timeout. Returns false if that gave no confirmed evidence.
  bool shrink_before_confirming(const std::function<bool(const Evidence&)>& should_shrink) {
    // A new failure beside an accepted one may have to be filed unshrunk, so its original case must be
    // confirmed.
    if (!is_timeout(failing_.failure) || failing_.status == Status::new_) return false;
    worker_.stop();
    const std::optional<Failure> again = attempt(failing_.value, shrinking_timeout_scale);
    was_quick_ = !again && latest_run_.outcome == Outcome::passed;
    Evidence presumed = evidence_;
    presumed.attempts = presumed.reproduced = 1;
    if (!again || !is_timeout(*again) || !should_shrink(presumed)) return false;

    Evidence smaller = smallest(1, true, deadline_in(shrink_time_));
    if (smaller.reproduced == 0) candidate_timeout_.note_mistake(latest_time_);
    if (!stands_for_evidence(smaller)) return false;
    evidence_ = std::move(smaller);
    return true;
  }

  void shrink() {
    const Clock::time_point deadline = deadline_in(shrink_time_);
    // A smaller case may fail less often, and then its own candidates need more runs each.
    for (int64_t tries = 0; tries < tries_needed() && (tries == 0 || evidence_.minimised);) {
      const bool first_round = tries == 0;
      tries = tries_needed();
      Evidence smaller = smallest(tries, first_round, deadline);
      if (!stands_for_evidence(smaller)) return;
      evidence_ = std::move(smaller);
    }
  }

  /// Shrinks the evidence's case, with `tries` runs for each candidate, and measures the result.
  Evidence smallest(int64_t tries, bool first_round, Clock::time_point deadline) {
    Failure latest = evidence_.failure;
    CaseShrinker shrinker(evidence_.value, entry_.contract, [&](const Case& candidate) {
      if (Clock::now() > deadline) throw OutOfTime{};
      return still_fails(candidate, tries, latest);
    });
    const bool finished = search(shrinker, first_round);
    // The candidates shared a worker and had a short timeout, so the result is measured again in a fresh
    // worker.
    Evidence winner = measure(shrinker.best(), latest);
    winner.minimised = finished;
    return winner;
  }

  bool stands_for_evidence(const Evidence& smaller) const {
    return smaller.reproduced > 0 && smaller.failure.same_kind(evidence_.failure) &&
           (comparison_ == nullptr || status_of(smaller) == evidence_.status);
  }

  /// Runs the shrinker. Returns false if the time ran out.
  bool search(CaseShrinker& shrinker, bool first_round) {
    try {
      // RapidCheck tries many candidates that still fail, which is too expensive when each one costs a
      // worker.
      if (first_round && failing_.index >= 0 && !costly_) {
        shrink_indexed_case(target_.plan(), entry_, failing_.index, rapidcheck_offers,
                            [&](const Case& candidate) { return shrinker.offer(candidate); });
      }
      shrinker.finish();
      return true;
    } catch (const OutOfTime&) {
      return false;
    }
  }

  int64_t tries_needed() const {
    if (!evidence_.flaky()) return 1;
    return std::min(runs_to_rate, expected_failures * evidence_.attempts / evidence_.reproduced);
  }

  const Target& target_;
  Worker& worker_;
  const FailingCase& failing_;
  const Entry& entry_;
  Comparison* comparison_;
  Seconds shrink_time_;
  Evidence evidence_;
  CandidateTimeout candidate_timeout_;
  Seconds latest_time_{};
  bool costly_ = false;  // The last attempt cost a worker or a timeout.
  Dismissal latest_run_;
  Dismissal alone_;  // How the original case ended in a fresh process.
  bool first_run_failed_ = false;
  bool was_quick_ = false;  // The original case has passed within a short timeout.
};

}  // namespace

std::variant<Evidence, Dismissal> Investigator::investigate(
    const FailingCase& failing, ReportBuilder& builder,
    const std::function<bool(const Evidence&)>& should_shrink) const {
  std::variant<Evidence, Dismissal> result;
  workers_.with_spare([&](Worker& worker) {
    result = Investigation(target_, worker, failing, comparison_, shrink_time_).run(builder, should_shrink);
    Evidence* const evidence = std::get_if<Evidence>(&result);
    if (evidence != nullptr && evidence->minimised && evidence->status < Status::fixed)
      evidence->passes_with = passing_settings(target_.plan(), worker, failing, *evidence, shrink_time_);
  });
  return result;
}

std::optional<Case> Investigator::shrink_quickly(const FailingCase& failing, Seconds time,
                                                 const std::function<bool(const Case&)>& small_enough) const {
  std::optional<Case> small;
  workers_.with_spare([&](Worker& worker) {
    small = Investigation(target_, worker, failing, comparison_, shrink_time_)
                .run_quickly(deadline_in(time), small_enough);
  });
  return small;
}

bool Investigator::fails_steadily(const FailingCase& failing) const {
  bool steady = false;
  workers_.with_spare([&](Worker& worker) {
    steady = Investigation(target_, worker, failing, nullptr, shrink_time_).run_again();
  });
  return steady;
}

}  // namespace warpsift
