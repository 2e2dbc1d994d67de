#include "harness/supervisor/triage/attribution.hpp"

#include <algorithm>
#include <bit>

#include "harness/run/cases.hpp"
#include "harness/supervisor/workers/interrupt.hpp"

namespace warpsift {
namespace {

/// Once this many findings have been investigated, further failures join the first one that makes the run
/// red.
constexpr std::size_t most_investigations = 8;
constexpr std::size_t most_looks = 12;
/// Shrinking for the sake of attribution may take this share of `--shrink-time`, plus the next share of the
/// run's time.
constexpr double looking_share = 0.3;
constexpr double looking_share_of_run = 0.05;

/// Whether two shrunk cases may show the same bug. The first may have kept any number of traits that it does
/// not need, but the second is unlikely to have kept more than one.
bool alike(const Traits& shrunk, const Traits& other) {
  return std::ranges::includes(shrunk, other) ||
         (shrunk.size() + 1 == other.size() && std::ranges::includes(other, shrunk));
}

}  // namespace

bool Attribution::Known::may_fail_intermittently(const Traits& present) const {
  return intermittent && (traits_uninformative || std::ranges::includes(present, needed));
}

template <class Test>
const Attribution::Known* Attribution::first(const Test& test) const {
  const auto found = std::ranges::find_if(known_, test);
  return found == known_.end() ? nullptr : &*found;
}

Seconds Attribution::time_to_look() const {
  return investigator_.shrink_time() * looking_share + builder_.elapsed() * looking_share_of_run - looking_;
}

void Attribution::learn(const Finding& finding, const Traits& before, bool has_history) {
  has_history |= finding.failure.check == Check::history;
  const bool by_rates = finding.status == Status::still_failing && status_ != Status::still_failing;
  Known known{.id = finding.id,
              .failure = finding.failure,
              .status = finding.status,
              .traits = {finding.traits.begin(), finding.traits.end()},
              .minimised = finding.minimised,
              .excused = by_rates || (!finding.accepted.empty() && status_ != Status::still_failing),
              .intermittent = finding.flaky() || has_history || by_rates,
              .traits_uninformative = has_history || (finding.flaky() && !finding.minimised)};
  // Shrinking may introduce a trait, which later failures of the same bug need not have.
  std::ranges::set_intersection(known.traits, before, std::inserter(known.needed, known.needed.end()));
  if (!known.excused) ++investigations_;
  latest_ = known.id;
  known_.push_back(std::move(known));
}

void Attribution::widen_latest(const Traits& traits) {
  Known& known = known_.back();
  known.traits = traits;
  std::erase_if(known.needed, [&](const std::string& trait) { return !traits.contains(trait); });
}

void Attribution::attribute(const FailingCase& failing,
                            const std::function<void(const std::string&)>& explained,
                            const std::function<void(const FailingCase&)>& examine) {
  Answer found;
  try {
    found = answer(failing);
  } catch (const Interrupted&) {
    // The examination below then ends at once too, and the failure joins a known finding if there is one.
  }
  if (!found.id.empty()) return explained(found.id);

  FailingCase unexplained = failing;
  if (found.smaller) {
    unexplained.value = *found.smaller;
    unexplained.traits = traits_of(unexplained.value, contract_);
    unexplained.index = -1;
  }
  const Clock::time_point start = Clock::now();
  latest_.clear();
  examine(unexplained);
  if (first([&](const Known& known) { return known.excused && known.id == latest_; }) != nullptr) {
    proofs_[failing.traits].id = latest_;
    looking_ += Clock::now() - start;
  }
}

Attribution::Answer Attribution::answer(const FailingCase& failing) {
  const auto taking = [&](Traits Known::*traits) {
    return first([&](const Known& known) {
      return !known.excused && std::ranges::includes(failing.traits, known.*traits);
    });
  };
  const bool enough = investigations_ >= most_investigations;
  if (const Known* const known = taking(&Known::traits)) return {known->id};
  if (const Known* const known = taking(&Known::needed))
    return enough ? Answer{known->id} : second_look(*known, failing);
  if (enough) return {first([](const Known& known) { return !known.excused; })->id};

  const Known* const suspect =
      first([&](const Known& each) { return each.may_fail_intermittently(failing.traits); });
  if (suspect != nullptr && !investigator_.fails_steadily(failing)) return {suspect->id};
  return first(std::mem_fn(&Known::excused)) != nullptr ? prove(failing) : Answer{};
}

// Some traits, such as a tie, show only once a case is small. A large case may thus owe its failure to a
// trait that the known finding lacks, and only shrinking it can tell.
Attribution::Answer Attribution::second_look(const Known& known, const FailingCase& failing) {
  if (failing.failure.check != Check::oracle || !known.minimised || time_to_look() <= Seconds{} ||
      looked_at_.size() >= most_looks || !looked_at_.insert(failing.traits).second) {
    return {known.id};
  }
  const Clock::time_point start = Clock::now();
  const std::optional<Case> small = investigator_.shrink_quickly(failing, time_to_look());
  looking_ += Clock::now() - start;
  if (!small) return {known.id};

  const Traits traits = traits_of(*small, contract_);
  const auto explains = [&](const Known& each) {
    return std::ranges::includes(traits, each.needed) && alike(traits, each.traits);
  };
  return first(explains) != nullptr ? Answer{known.id} : Answer{"", small};
}

Attribution::Answer Attribution::prove(const FailingCase& failing) {
  // Failures with the same traits usually share a cause, so the proof is repeated only for the 2nd, 4th, 8th
  // and so on.
  Proof& proof = proofs_[failing.traits];
  const bool due = std::has_single_bit(++proof.failures) && time_to_look() > Seconds{};
  if (!proof.id.empty() && !due) return {proof.id};

  const Known* const by_traits = first([&](const Known& known) {
    return known.excused &&
           (known.traits_uninformative || std::ranges::includes(failing.traits, known.needed));
  });
  const auto on_trust = [&] {
    if (by_traits == nullptr) return Answer{};
    builder_.note(failing.entry,
                  "for lack of time, some failures were put down to an excused finding by their "
                  "traits alone; a longer --shrink-time shrinks more of them");
    return Answer{by_traits->id};
  };
  if (time_to_look() <= Seconds{}) return on_trust();
  if (first([](const Known& known) { return known.excused && !known.intermittent; }) == nullptr) return {};

  const auto excusing = [&](const Case& value) {
    const Traits traits = traits_of(value, contract_);
    return first([&](const Known& known) {
      return known.excused && !known.intermittent && known.failure.same_kind(failing.failure) &&
             (known.minimised ? traits == known.traits : std::ranges::includes(known.traits, traits));
    });
  };
  // Each candidate of a crash or a hang costs a process, so shrinking stops at the first one with the right
  // traits.
  const bool costly = failing.failure.check == Check::crash || failing.failure.check == Check::hang;
  const auto small_enough = [&](const Case& value) { return costly && excusing(value) != nullptr; };
  const Clock::time_point start = Clock::now();
  std::optional<Case> small;
  if (failing.failure.check == Check::crash && small_enough(failing.value)) {
    small = failing.value;
  } else {
    small = investigator_.shrink_quickly(failing, investigator_.shrink_time(), small_enough);
  }
  looking_ += Clock::now() - start;
  if (!small) return interrupted() ? Answer{} : on_trust();
  const Known* const known = excusing(*small);
  if (known == nullptr) return {"", small};
  proof.id = known->id;
  return {known->id};
}

bool Attribution::explains_intermittent(const FailingCase& failing, const Evidence& evidence) const {
  const auto explains = [&](const Known& known) {
    return known.excused && known.status == evidence.status && known.may_fail_intermittently(failing.traits);
  };
  const bool intermittent =
      evidence.flaky() || !evidence.value.after.empty() || evidence.status == Status::still_failing;
  return intermittent && first(explains) != nullptr;
}

std::optional<std::string> Attribution::join_unshrunk(const Evidence& evidence) {
  if (evidence.minimised) return std::nullopt;
  const bool intermittent = evidence.flaky() || !evidence.value.after.empty();
  const Traits traits = traits_of(evidence.value, contract_);
  const Known* const known = first([&](const Known& each) {
    if (each.failure.rule != evidence.failure.rule || each.status != evidence.status) return false;
    if (!each.excused || each.status == Status::still_failing || interrupted()) return true;
    return each.intermittent == intermittent &&
           (intermittent || !each.minimised || std::ranges::includes(traits, each.traits));
  });
  if (known == nullptr) return std::nullopt;
  if (!known->excused) ++investigations_;
  return latest_ = known->id;
}

}  // namespace warpsift
