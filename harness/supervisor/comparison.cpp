#include "harness/supervisor/comparison.hpp"

#include <algorithm>

#include "harness/supervisor/saved_runs.hpp"

namespace warpsift {
namespace {

constexpr int64_t runs_if_steady = 16;

bool has_kind(const std::vector<Failure>& failures, const Failure& wanted) {
  return std::ranges::any_of(failures, [&](const Failure& failure) { return failure.same_kind(wanted); });
}

/// The entry points of an op whose names the other side lacks.
std::vector<std::size_t> unmatched(const Plan& plan, const Plan& other, const Op* op) {
  std::vector<std::size_t> left;
  for (std::size_t i = 0; i < plan.entries.size(); ++i) {
    const Entry& entry = plan.entries[i];
    if (entry.op == op && std::ranges::count(other.entries, entry.name, &Entry::name) == 0) left.push_back(i);
  }
  return left;
}

std::optional<std::size_t> partner_of(const Entry& entry, const Plan& plan, const Plan& other) {
  const auto namesake = std::ranges::find(other.entries, entry.name, &Entry::name);
  if (namesake != other.entries.end() && namesake->op == entry.op) return namesake - other.entries.begin();
  const std::vector<std::size_t> theirs = unmatched(other, plan, entry.op);
  if (theirs.size() == 1 && unmatched(plan, other, entry.op).size() == 1) return theirs[0];
  return std::nullopt;
}

}  // namespace

Comparison::Comparison(Session& target, Session& baseline) : sides_{{{target}, {baseline}}} {
  for (Side& side : sides_) {
    side.partners.resize(side.session.plan().entries.size());
    side.kinds_seen.resize(side.partners.size());
  }
  for (std::size_t entry = 0; entry < sides_[0].partners.size(); ++entry) {
    const auto theirs = partner_of(target.plan().entries[entry], target.plan(), baseline.plan());
    sides_[0].partners[entry] = theirs;
    if (theirs) sides_[1].partners[*theirs] = entry;
  }
}

std::optional<std::size_t> Comparison::partner(const Session& side, std::size_t entry) const {
  return sides_[index_of(side)].partners[entry];
}

Status Comparison::screen(const Session& side, const Sighting& sighting) {
  {
    const std::scoped_lock lock(mutex_);
    std::vector<Failure>& seen = sides_[index_of(side)].kinds_seen[sighting.entry];
    if (!has_kind(seen, sighting.failure)) seen.push_back(sighting.failure);
  }
  return status_of(side, sighting.entry, sighting.value, 1, 1);
}

Status Comparison::status_of(const Session& side, std::size_t entry, const Case& value, int64_t runs,
                             double patience) {
  const bool of_target = index_of(side) == 0;
  Verdict there{Outcome::declined};
  if (const std::optional<std::size_t> theirs = partner(side, entry)) {
    const std::scoped_lock lock(mutex_);
    Side& other = sides_[1 - index_of(side)];
    if (!other.worker) other.worker = other.session.take_worker();
    const Reply reply = run_until_failure(other.session, *other.worker, *theirs, value, runs, patience).reply;
    there = *reply.verdict;
    if (there.outcome == Outcome::not_runnable) other.session.record_reason(*theirs, reply);
  }
  if (there.failure) return Status::still_failing;
  return of_target ? Status::broken : there.ran() ? Status::fixed : Status::not_retested;
}

Status Comparison::verdict(const Session& side, std::size_t entry, const Evidence& evidence) {
  const bool flaky = evidence.reproduced < evidence.attempts;
  if (const std::optional<std::size_t> theirs = partner(side, entry); theirs && flaky) {
    // It may be too rare to show on this case, while the other side's own cases have shown it.
    const std::scoped_lock lock(mutex_);
    if (has_kind(sides_[1 - index_of(side)].kinds_seen[*theirs], evidence.failure))
      return Status::still_failing;
  }
  const int64_t runs = flaky ? runs_if_flaky : runs_if_steady;
  return status_of(side, entry, evidence.value, runs, 1);
}

}  // namespace warpsift
