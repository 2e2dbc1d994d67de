#include "harness/supervisor/verdict/comparison.hpp"

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/workers/interrupt.hpp"
#include "model/contract_changes.hpp"

namespace warpsift {
namespace {

/// After this many equal results in a row, a side counts as steady on a case. Fewer are needed if each run
/// costs a process.
constexpr int64_t steady_runs = 16;
constexpr int64_t steady_costly_runs = 2;
/// Once the other side has failed this often, and this side no more often, this side is not clearly worse.
constexpr int64_t telling_failures = 20;
/// The most runs in which the other side is searched for a failure that it has never shown.
constexpr int64_t most_paired_runs = 5000;
/// This many unshared failures of one kind are run again, to see whether they are intermittent.
constexpr int64_t most_steadiness_probes = 20;
constexpr int64_t most_lost_workers = 5;
/// If both sides fail a case equally often, the chance that they differ in this many runs in a row is at most
/// 1 in 65,536.
constexpr int64_t plain_runs = 8;

/// The entry points of an op that have no entry point of the same name on the other side.
std::vector<std::size_t> unmatched(const Target& side, const Target& other, std::string_view op) {
  std::vector<std::size_t> left;
  for (std::size_t i = 0; i < side.plan().entries.size(); ++i) {
    const Entry& entry = side.plan().entries[i];
    const auto is_namesake = [&](const DescribedEntry& described) {
      return described.entry.name == entry.name;
    };
    if (entry.op->spec.name == op && std::ranges::none_of(other.described_entries(), is_namesake) &&
        !contains(other.deselected(), entry.name)) {
      left.push_back(i);
    }
  }
  return left;
}

std::optional<std::size_t> partner_of(std::size_t entry, const Target& side, const Target& other) {
  const Entry& point = side.plan().entries[entry];
  const std::vector<Entry>& others = other.plan().entries;
  const auto namesake = std::ranges::find(others, point.name, &Entry::name);
  const std::string_view op = point.op->spec.name;
  if (namesake != others.end() && namesake->op->spec.name == op) return namesake - others.begin();
  const std::vector<std::size_t> theirs = unmatched(other, side, op);
  if (theirs.size() == 1 && unmatched(side, other, op) == std::vector{entry}) return theirs[0];
  return std::nullopt;
}

}  // namespace

Reply Comparison::Side::run(std::size_t entry, const Case& value, double timeout_scale) {
  if (const std::optional<std::string> reason = outside(value, target.entry(entry).contract))
    return {.kind = ReplyKind::verdict, .verdict = Verdict{Outcome::declined, {}, *reason}};
  if (!worker) {
    worker = workers.take();
    worker->follow(plan);
  }
  return with_retry([&] { return run_until_failure(*worker, entry, value, 1, timeout_scale); }).reply;
}

Comparison::Unshared& Comparison::Side::unshared_like(std::size_t entry, const Failure& failure) {
  return unshared[entry][{failure.check, failure.rule}];
}

Rate Comparison::Side::unshared_rate(std::size_t entry, const Failure& failure) {
  return {unshared_like(entry, failure).count,
          builder.edit([&](const Report& report) { return report.entries[entry].tally.cases; })};
}

Comparison::Comparison(Parts change, Parts base, Seconds time_per_verdict, bool expect_fix)
    : sides_{{{change, change.target.plan()}, {base, base.target.plan()}}},
      skips_(change.target.entry_count()),
      time_per_verdict_(time_per_verdict),
      expect_fix_(expect_fix) {
  for (Side& side : sides_) {
    side.partners.resize(side.plan.entries.size());
    side.unshared.resize(side.partners.size());
  }
  for (std::size_t entry = 0; entry < skips_.size(); ++entry) {
    const std::optional<std::size_t> theirs = partner_of(entry, target(), baseline());
    if (!theirs) continue;
    sides_[0].partners[entry] = theirs;
    sides_[1].partners[*theirs] = entry;
    Contract& contract = sides_[0].plan.entries[entry].contract;
    contract = held_to(contract, baseline().entry(*theirs).contract);
  }
}

std::optional<std::size_t> Comparison::partner(const Target& side, std::size_t entry) const {
  return sides_[is_target(side) ? 0 : 1].partners[entry];
}

bool Comparison::has_working_baseline(std::size_t entry) const {
  const std::optional<std::size_t> theirs = sides_[0].partners[entry];
  return theirs && sides_[1].builder.edit([&](const Report& report) {
    const Tally& tally = report.entries[*theirs].tally;
    return tally.cases > tally.failed;
  });
}

Reply Comparison::run_on_other(const Target& side, std::size_t entry, const Case& value,
                               double timeout_scale) {
  const std::optional<std::size_t> theirs = partner(side, entry);
  if (!theirs || (is_target(side) && !has_working_baseline(entry)))
    return {.kind = ReplyKind::verdict, .verdict = Verdict{Outcome::declined}};
  return other(side).run(*theirs, value, timeout_scale);
}

Status Comparison::status_given(const Target& side, const Failure& failure, const Verdict& there) const {
  if (is_target(side))
    return there.failure && there.failure->same_kind(failure) ? Status::still_failing : Status::broken;
  if (there.failure) return Status::still_failing;
  return there.ran() ? Status::fixed : Status::not_retested;
}

Status Comparison::classify(const Target& side, const FailingCase& failing) {
  const std::scoped_lock lock(mutex_);
  Unshared& unshared = own(side).unshared_like(failing.entry, failing.failure);
  // The search for fixes is not worth losing a worker for each case, unless the verdict depends on it.
  if (!is_target(side) && !expect_fix_ && unshared.lost_workers >= most_lost_workers)
    return Status::not_retested;
  const Reply reply = run_on_other(side, failing.entry, failing.value);
  const Verdict& there = *reply.verdict;
  if (there.ran() && !(there.failure && there.failure->same_kind(failing.failure))) {
    unshared.lost_workers += reply.worker_lost ? 1 : 0;
    // A hang is too slow to run again for this, and a crash is expensive.
    const int64_t probes = failing.failure.check == Check::hang    ? 0
                           : failing.failure.check == Check::crash ? steady_costly_runs
                                                                   : most_steadiness_probes;
    if (unshared.count++ < probes && !unshared.intermittent) {
      const Verdict again = *own(side).run(failing.entry, failing.value).verdict;
      unshared.intermittent = again.ran() && !again.failure;
    }
  }
  return status_given(side, failing.failure, there);
}

Status Comparison::status_of(const Target& side, std::size_t entry, const Case& value, const Failure& failure,
                             double timeout_scale) {
  const std::scoped_lock lock(mutex_);
  return status_given(side, failure, *run_on_other(side, entry, value, timeout_scale).verdict);
}

Status Comparison::verdict(const Target& side, Worker& worker, std::size_t entry, const Evidence& evidence) {
  const std::scoped_lock lock(mutex_);
  const Failure& failure = evidence.failure;
  const Status worse = is_target(side) ? Status::broken : Status::fixed;
  const std::optional<std::size_t> theirs = partner(side, entry);
  if (!theirs) return status_given(side, failure, {Outcome::declined});

  // The evidence comes from a fresh process. A kernel that reads leftover memory may pass in a used process,
  // so the other side gets a fresh one too.
  if (const Verdict first = *run_on_other(side, entry, evidence.value).verdict;
      first.ran() && status_given(side, failure, first) == worse) {
    other(side).worker->stop();
  }

  // The other side may fail too rarely to show it on this case, although its own cases have shown the
  // failure.
  const bool seen_intermittent = other(side).unshared_like(*theirs, failure).intermittent;
  const bool more_in_all = is_target(side) && clearly_higher(own(side).unshared_rate(entry, failure),
                                                             other(side).unshared_rate(*theirs, failure));
  const Clock::time_point deadline = deadline_in(time_per_verdict_);
  Rate here{evidence.reproduced, evidence.attempts};
  Rate there;
  bool costly = !evidence.value.after.empty();
  while (true) {
    const Reply reply = run_on_other(side, entry, evidence.value);
    if (!reply.verdict->ran()) return status_given(side, failure, *reply.verdict);
    ++there.runs;
    if (status_given(side, failure, *reply.verdict) == Status::still_failing) ++there.failures;
    costly |= reply.worker_lost || (reply.verdict->failure && reply.verdict->failure->check == Check::hang);

    const bool enough = there.runs >= (costly ? steady_costly_runs : steady_runs);
    const bool always = there.failures == there.runs;
    const bool shown = there.failures > 0 || seen_intermittent;
    if (always || (!shown && !evidence.flaky())) {
      if (enough) return always ? Status::still_failing : worse;
      continue;
    }

    if (here.runs < there.runs) {
      const Reply again = run_until_failure(worker, entry, evidence.value, 1).reply;
      ++here.runs;
      if (again.verdict->failure && again.verdict->failure->same_kind(failure)) ++here.failures;
      costly |= again.worker_lost;
    }
    if (more_in_all || clearly_higher(here, there)) return worse;
    if (shown && (there.runs >= runs_if_flaky || there.failures >= std::max(telling_failures, here.failures)))
      return Status::still_failing;
    if (there.runs >= most_paired_runs || (enough && Clock::now() > deadline) || interrupted())
      return shown ? Status::still_failing : worse;
  }
}

bool Comparison::is_plainly_broken(const FailingCase& failing) {
  const std::scoped_lock lock(mutex_);
  Side& change = sides_[0];
  if (failing.status != Status::broken || failing.value.op.empty() ||
      change.unshared_like(failing.entry, failing.failure).intermittent)
    return false;
  // A hang is too slow to run again just to see whether it is intermittent.
  const int64_t runs = failing.failure.check == Check::hang ? 0 : plain_runs;
  for (int64_t run = 0; run < runs; ++run) {
    const Verdict here = *change.run(failing.entry, failing.value).verdict;
    if (!here.failure || !here.failure->same_kind(failing.failure)) return false;
    const Verdict there = *run_on_other(target(), failing.entry, failing.value).verdict;
    if (status_given(target(), failing.failure, there) != Status::broken) return false;
  }
  return true;
}

void Comparison::compare_skip(std::size_t entry, const Case& value, const Verdict& verdict) {
  const std::scoped_lock lock(mutex_);
  const std::optional<std::size_t> theirs = sides_[0].partners[entry];
  if (theirs && !skips_[entry].contains(verdict.outcome) && sides_[1].run(*theirs, value).verdict->ran())
    skips_[entry][verdict.outcome] = verdict.reason;
}

}  // namespace warpsift
