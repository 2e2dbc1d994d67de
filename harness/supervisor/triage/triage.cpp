#include "harness/supervisor/triage/triage.hpp"

#include "harness/run/cases.hpp"
#include "harness/supervisor/workers/interrupt.hpp"

namespace warpsift {

Attribution& Triage::attribution(std::size_t entry, const std::string& rule, Status status) {
  return entries_[entry]
      .rules.try_emplace({rule, status}, plan_.entries[entry].contract, investigator_, builder_, status)
      .first->second;
}

void Triage::add_known(std::size_t entry, Finding& finding) {
  if (accepted_.contains(finding.id)) finding.accepted = accepted_.at(finding.id);
  attribution(entry, finding.failure.rule, finding.status)
      .learn(finding, {finding.traits.begin(), finding.traits.end()}, false);
  announce_if_blocking_timeout(entry, finding);
}

void Triage::announce_if_blocking_timeout(std::size_t entry, const Finding& finding) const {
  if (on_blocking_timeout_ && finding.blocks() && is_timeout(finding.failure)) on_blocking_timeout_(entry);
}

void Triage::add_extra(std::size_t entry, const Case& value, const Failure& failure) {
  add(failing_case(plan_, entry, value, failure, builder_.elapsed()), false);
}

void Triage::add_minimised(std::size_t entry, const Case& value, const Failure& failure, int64_t attempts) {
  const FailingCase failing = failing_case(plan_, entry, value, failure, builder_.elapsed());
  const std::scoped_lock lock(entries_[failing.entry].mutex);
  file(attribution(failing.entry, failing.failure.rule, failing.status), failing,
       {failing.value, failing.failure, attempts, 1, true}, false);
}

std::optional<Outcome> Triage::add(const FailingCase& failing, bool counted) {
  const std::scoped_lock lock(entries_[failing.entry].mutex);
  Attribution& known = attribution(failing.entry, failing.failure.rule, failing.status);
  std::optional<Dismissal> dismissal;
  known.attribute(
      failing, [&](const std::string& id) { filing_.count_towards(id); },
      [&](const FailingCase& unexplained) { dismissal = examine(known, unexplained); });
  if (!dismissal) {
    if (counted) found_ = true;
    return Outcome::failed;
  }
  if (counted) dismiss(failing, *dismissal);
  return dismissal->outcome;
}

std::optional<Dismissal> Triage::examine(Attribution& attribution, const FailingCase& failing) {
  const Entry& entry = plan_.entries[failing.entry];
  std::optional<Evidence> confirmed;
  std::optional<std::filesystem::path> unshrunk;
  const auto should_shrink = [&](const Evidence& whole) {
    if (attribution.explains_intermittent(failing, whole)) return false;
    confirmed = whole;
    if (!unshrunk) unshrunk = filing_.save_unshrunk(whole);
    return true;
  };
  const std::variant<Evidence, Dismissal> result =
      investigator_.investigate(failing, builder_, should_shrink);
  std::error_code gone;
  if (const Dismissal* const dismissal = std::get_if<Dismissal>(&result)) {
    // A timeout is saved before it is confirmed. If an interrupt left it open, the next run decides.
    if (unshrunk && !interrupted()) std::filesystem::remove(*unshrunk, gone);
    return *dismissal;
  }

  const Evidence& evidence = std::get<Evidence>(result);
  // The case passed when a finding with the same id was accepted, so this is another bug. Only the unshrunk
  // case is known to have passed then, so that one is filed, under an id of its own.
  const bool apart =
      confirmed && evidence.status == Status::new_ && accepted_.contains(finding_id(entry, evidence));
  if (const std::optional<std::string> id = attribution.join_unshrunk(evidence)) {
    filing_.count_towards(*id);
  } else {
    file(attribution, failing, apart ? *confirmed : evidence, apart);
    if (apart) attribution.widen_latest(traits_of(evidence.value, entry.contract));
  }
  if (unshrunk) std::filesystem::remove(*unshrunk, gone);
  return std::nullopt;
}

void Triage::file(Attribution& attribution, const FailingCase& failing, const Evidence& evidence,
                  bool apart) {
  const std::string id = filing_.file(failing, evidence, apart);
  Finding finding = builder_.edit([&](Report& report) {
    Finding& filed = *find_finding(report.findings, id);
    // A case that passed when the finding was accepted, or that passes on the baseline, shows another bug.
    if (accepted_.contains(id) && filed.status != Status::new_) filed.accepted = accepted_.at(id);
    return filed;
  });
  // The report may already have had this id, from a case that fails at another rate.
  finding.attempts = evidence.attempts;
  finding.reproduced = evidence.reproduced;
  attribution.learn(finding, failing.traits, !evidence.value.after.empty());
  announce_if_blocking_timeout(failing.entry, finding);
}

void Triage::dismiss(const FailingCase& failing, const Dismissal& dismissal) {
  const bool timed_out = failing.failure.check == Check::hang;
  builder_.edit([&](Report& report) {
    Tally& tally = report.entries[failing.entry].tally;
    tally.add(Outcome::failed, -1);
    if (dismissal.outcome) tally.add(*dismissal.outcome);
    if (timed_out && dismissal.outcome && !dismissal.slow) ++tally.timeouts;
  });
  builder_.note(failing.entry,
                timed_out
                    ? "a case timed out and did not hang when it was run again; consider a longer --timeout"
                    : "not runnable: a case gave no result and then could not be run again; the machine may "
                      "be short of memory");
}

}  // namespace warpsift
