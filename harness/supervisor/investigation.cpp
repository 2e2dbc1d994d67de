#include "harness/supervisor/investigation.hpp"

#include "harness/run/cases.hpp"
#include "harness/shared/properties.hpp"
#include "harness/supervisor/comparison.hpp"
#include "harness/supervisor/interrupt.hpp"
#include "harness/supervisor/shrinker.hpp"
#include "model/errors.hpp"

namespace warpsift {
namespace {

/// A hang must outlast several time-outs to be believed, while the small candidates of a hang get a fraction
/// of one.
constexpr double confirming_patience = 3;
constexpr double shrinking_patience = 0.05;

/// A case that fails this often in a row is steady. One that does not gets enough runs to give a rate.
constexpr int64_t runs_to_trust = 10;
constexpr int64_t runs_to_rate = 20;
/// The failures that a smaller case would show, on average, in the runs that it gets if it fails as often.
constexpr int64_t expected_failures = 4;
constexpr int rapidcheck_offers = 40;

class Investigation {
 public:
  Investigation(Session& session, Worker& worker, const Sighting& sighting, Comparison* comparison)
      : session_(session),
        worker_(worker),
        sighting_(sighting),
        entry_(session.plan().entries[sighting.entry]),
        comparison_(comparison),
        evidence_{.value = sighting.value, .failure = sighting.failure, .status = sighting.status} {
    worker_.sanitize(sanitizer_of(sighting.failure));
  }

  std::optional<Evidence> run(const std::function<void(const Evidence&)>& confirmed) {
    // Whatever cuts it short, what is known so far is still reported.
    try {
      const bool came_again = confirm();
      evidence_.status = status_of(evidence_);
      if (came_again) {
        confirmed(evidence_);
        shrink();
      }
    } catch (const Interrupted&) {
      // The report says so.
    } catch (const CannotRun& error) {
      if (evidence_.reproduced == 0) throw;
      session_.record([&](Report& report) { report.errors.emplace_back(error.what()); });
    }
    const bool gave_no_result =
        evidence_.failure.check == Check::crash || evidence_.failure.check == Check::error;
    if (evidence_.reproduced == 0 && (is_hang() || (gave_no_result && unrunnable_))) return std::nullopt;
    return evidence_;
  }

  std::optional<Case> run_quickly(Clock::time_point deadline) {
    Failure latest = evidence_.failure;
    CaseShrinker shrinker(evidence_.value, entry_.contract, [&](const Case& candidate) {
      if (Clock::now() > deadline || interrupted()) throw OutOfTime{};
      return still_fails(candidate, 1, latest);
    });
    return search(shrinker, false) ? std::optional(shrinker.best()) : std::nullopt;
  }

 private:
  struct OutOfTime {};

  Status status_of(const Evidence& evidence) const {
    if (comparison_ != nullptr) return comparison_->verdict(session_, sighting_.entry, evidence);
    // That a case once passed says nothing of a failure that comes and goes.
    const bool steady = evidence.reproduced == evidence.attempts && evidence.value.after.empty();
    return steady ? sighting_.status : Status::none;
  }

  /// Whether a candidate fails as `latest` did, which its failure then replaces.
  bool still_fails(const Case& candidate, int64_t tries, Failure& latest) {
    const double patience = is_hang() ? shrinking_patience : 1;
    for (int64_t i = 0; i < tries; ++i) {
      std::optional<Failure> seen = attempt(candidate, patience);
      if (!seen) continue;
      if (!seen->same_kind(latest)) return false;
      if (comparison_ != nullptr &&
          comparison_->status_of(session_, sighting_.entry, candidate, tries, patience) != evidence_.status)
        return false;
      latest = std::move(*seen);
      return true;
    }
    return false;
  }

  bool is_hang() const { return evidence_.failure.check == Check::hang; }

  std::optional<Failure> attempt(const Case& value, double patience) {
    if (interrupted()) throw Interrupted{};
    // A case with a history is about the state of a process, so it always gets a new one.
    if (!value.after.empty()) worker_.stop();
    Reply reply = worker_.run(sighting_.entry, value, patience);
    unrunnable_ = reply.verdict->outcome == Outcome::not_runnable;
    costly_ = reply.spent || is_hang() || !value.after.empty();
    return std::move(reply.verdict->failure);
  }

  /// Runs a case in a fresh worker, and then again until it is clear how often it fails. The failure that it
  /// shows there, of whatever kind, replaces the one given.
  Evidence measure(const Case& value, const Failure& failure) {
    worker_.stop();
    Evidence measured{.value = value, .failure = failure, .status = evidence_.status};
    first_run_failed_ = false;
    do {
      std::optional<Failure> seen = attempt(value, confirming_patience);
      if (seen && measured.reproduced++ == 0) measured.failure = std::move(*seen);
      if (++measured.attempts == 1) first_run_failed_ = measured.reproduced == 1;
    } while (needs_more_runs(measured));
    return measured;
  }

  bool needs_more_runs(const Evidence& measured) const {
    if (costly_) return measured.reproduced == 0 && !is_hang() && measured.attempts < expected_failures;
    return measured.attempts < (measured.reproduced == measured.attempts ? runs_to_trust : runs_to_rate);
  }

  bool confirm() {
    evidence_ = measure(sighting_.value, sighting_.failure);
    const bool after_itself = !first_run_failed_ && evidence_.reproduced == runs_to_rate - 1;
    if (after_itself || (evidence_.reproduced == 0 && !sighting_.earlier.empty())) {
      Case with_history = sighting_.value;
      if (after_itself) {
        with_history.after = {sighting_.value};
      } else {
        for (const Origin& origin : sighting_.earlier)
          with_history.after.push_back(case_at(session_.plan(), origin));
      }
      if (Evidence found = measure(with_history, sighting_.failure); found.reproduced > 0)
        evidence_ = std::move(found);
    }
    return evidence_.reproduced > 0;
  }

  void shrink() {
    const Clock::time_point start = Clock::now();
    // A smaller case may fail less often, and then its own candidates need more runs each.
    for (int64_t tries = 0; tries < tries_needed() && (tries == 0 || evidence_.minimised);) {
      const bool first_round = tries == 0;
      tries = tries_needed();
      Failure latest = evidence_.failure;
      CaseShrinker shrinker(evidence_.value, entry_.contract, [&](const Case& candidate) {
        if (Clock::now() - start > session_.settings().shrink_time) throw OutOfTime{};
        return still_fails(candidate, tries, latest);
      });
      const bool finished = search(shrinker, first_round);

      // The candidates shared a worker and had little patience, so the winner must prove itself afresh.
      Evidence smaller = measure(shrinker.best(), latest);
      if (smaller.reproduced == 0 || !smaller.failure.same_kind(evidence_.failure)) return;
      if (comparison_ != nullptr && status_of(smaller) != evidence_.status) return;
      evidence_ = std::move(smaller);
      evidence_.minimised = finished;
    }
  }

  /// False if the time ran out.
  bool search(CaseShrinker& shrinker, bool first_round) {
    try {
      // RapidCheck spends many runs that still fail, which is too dear when each costs a worker.
      if (first_round && sighting_.index >= 0 && !costly_) {
        shrink_indexed_case(session_.plan(), entry_, sighting_.index, rapidcheck_offers,
                            [&](const Case& candidate) { return shrinker.offer(candidate); });
      }
      shrinker.finish();
      return true;
    } catch (const OutOfTime&) {
      return false;
    }
  }

  int64_t tries_needed() const {
    if (evidence_.reproduced == evidence_.attempts) return 1;
    return std::min(runs_to_rate, expected_failures * evidence_.attempts / evidence_.reproduced);
  }

  Session& session_;
  Worker& worker_;
  const Sighting& sighting_;
  const Entry& entry_;
  Comparison* comparison_;
  Evidence evidence_;
  bool costly_ = false;      // The last attempt cost a worker or a time-out.
  bool unrunnable_ = false;  // The machine lacked something for it.
  bool first_run_failed_ = false;
};

}  // namespace

Sighting sighting_in(Session& session, Worker& worker, Failure failure) {
  const Origin origin = worker.page().current();
  Sighting sighting{origin.entry, case_at(session.plan(), origin), std::move(failure)};
  sighting.traits = traits_of(sighting.value, session.plan().entries[origin.entry].contract);
  sighting.index = origin.index;
  sighting.earlier = worker.page().earlier();
  sighting.seconds = session.elapsed().count();
  sighting.cases = origin.index + 1;
  return sighting;
}

std::optional<Evidence> investigate(Session& session, Worker& worker, const Sighting& sighting,
                                    Comparison* comparison,
                                    const std::function<void(const Evidence&)>& confirmed) {
  return Investigation(session, worker, sighting, comparison).run(confirmed);
}

std::optional<Case> shrink_quickly(Session& session, Worker& worker, const Sighting& sighting,
                                   Comparison* comparison, Clock::time_point deadline) {
  return Investigation(session, worker, sighting, comparison).run_quickly(deadline);
}

}  // namespace warpsift
