#include "harness/supervisor/verdict/accepted.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/supervisor/verdict/sample.hpp"
#include "harness/supervisor/workers/jobs.hpp"

namespace warpsift {
namespace {

constexpr const char* folder_without_corpus = "warpsift-accepted";

/// Whether a record says enough to draw its sample again. One of version 1 does not.
bool has_sample(const Record& record) {
  return record.contract && record.outcomes && record.outcomes->cases > 0 &&
         record.outcomes->max_elements > 0;
}

double failing_share(const Record& record) {
  const Outcomes& then = *record.outcomes;
  return static_cast<double>(then.failures(record.finding.failure.rule, then.cases).size()) /
         static_cast<double>(then.cases);
}

/// How a record's sample of cases ends now. The run's own outcomes serve if it has run the same cases.
Outcomes sample_again(Session& session, std::size_t entry, const Record& record) {
  const Outcomes& then = *record.outcomes;
  const std::optional<Outcomes> own =
      session.record([&](const Report& report) { return report.entries[entry].outcomes; });
  if (own && own->cases == then.cases && own->digest == then.digest) return *own;
  const Entry& now = session.plan().entries[entry];
  Plan drawing =
      with_contract(session.plan(), entry, record.contract_for(now.op->spec).value_or(now.contract));
  drawing.entries[entry].contract.capturable &= session.device().graphs;
  drawing.seed = then.seed;
  drawing.min_elements = then.min_elements;
  drawing.max_elements = then.max_elements;
  return run_sample(session, std::move(drawing), entry, then.cases,
                    deadline_in(session.settings().shrink_time));
}

/// A sentence if clearly more of the same cases break the rule now. Only the cases that have changed count.
std::string describe_rise(const Outcomes& then, const Outcomes& now, const std::string& rule) {
  const int64_t cases = std::min(then.cases, now.cases);
  const std::set<int64_t> before = then.failures(rule, cases);
  const std::set<int64_t> after = now.failures(rule, cases);
  const int64_t both = std::ranges::count_if(after, [&](int64_t index) { return before.contains(index); });
  if (!clearly_higher({std::ssize(after) - both, cases}, {std::ssize(before) - both, cases})) return "";
  return fmt::format("{} of {} sample cases break this rule, and {} did when it was accepted", after.size(),
                     cases, before.size());
}

/// Compares the failures of one rule with the sample, among those of its accepted findings, that had most.
void check_rule(Session& session, std::size_t entry, const std::string& rule,
                const std::vector<const Record*>& records) {
  const auto breaks_rule = [&](const Finding& finding) {
    return finding.entry == session.plan().entries[entry].name && finding.failure.rule == rule;
  };
  // A finding that blocks would explain a rise, and a baseline has vouched for each case of one that it
  // shares.
  const auto explains = [&](const Finding& finding) { return breaks_rule(finding) && finding.blocks(); };
  const auto at_stake = [&](const Finding& finding) {
    return breaks_rule(finding) && !finding.accepted.empty() && finding.status != Status::still_failing;
  };
  const std::vector<Finding> findings = session.snapshot().findings;
  if (std::ranges::any_of(findings, explains) || std::ranges::none_of(findings, at_stake)) return;

  const Record* reference = nullptr;
  for (const Record* record : records) {
    if (has_sample(*record) && (reference == nullptr || failing_share(*record) > failing_share(*reference)))
      reference = record;
  }
  if (reference == nullptr) {
    return session.note(entry,
                        fmt::format("the accepted finding {} does not record how often it failed; accept it "
                                    "again from a run of check, so that a rise can be seen",
                                    records[0]->finding.id));
  }
  const std::string rise =
      describe_rise(*reference->outcomes, sample_again(session, entry, *reference), rule);
  if (rise.empty()) return;
  session.record([&](Report& report) {
    for (Finding& finding : report.findings) {
      if (!at_stake(finding)) continue;
      finding.rise = rise;
      finding.accepted.clear();
    }
  });
}

}  // namespace

std::filesystem::path accepted_folder(const Settings& settings) {
  return settings.corpus ? *settings.corpus / "accepted" : settings.project / folder_without_corpus;
}

Accepted::Accepted(const Settings& settings, std::vector<std::string>& bad_files) {
  for (const std::filesystem::path& folder : std::set<std::filesystem::path>{
           accepted_folder(settings), settings.project / folder_without_corpus, folder_without_corpus}) {
    for (Record& record : load_records(folder, bad_files)) {
      if (record.value && !record.finding.accepted.empty()) records_.push_back(std::move(record));
    }
  }
}

bool Accepted::has_any_of(const std::string& entry, const Failure& failure) const {
  return std::ranges::any_of(records_, [&](const Record& record) {
    return record.finding.entry == entry && record.finding.failure.rule == failure.rule;
  });
}

void Accepted::retest(Session& session, Worker& worker, Triage& triage, Comparison* comparison) {
  for (const Record& record : records_) {
    const Finding& then = record.finding;
    if (std::ranges::count(session.plan().entries, then.entry, &Entry::name) == 0) continue;
    Retest now = warpsift::retest(session, worker, record);
    if (now.passes && then.reproduced == 0) {
      now.passes = false;
      now.finding.status = Status::not_retested;
      now.finding.obstacle = "its case never failed a second time, so a pass says nothing";
    }
    if (comparison != nullptr && now.fails()) {
      now.finding.status = comparison->verdict(
          session, worker, *now.entry, {*record.value, now.finding.failure, then.attempts, then.reproduced});
    }
    if (!now.passes) triage.accept(then.id, then.accepted);
    list_retested(session, triage, now);
    retests_.push_back(std::move(now));
  }
}

std::set<int64_t> Accepted::passed_then(const Session& session, std::size_t entry) const {
  int64_t cases = 0;
  std::set<int64_t> not_passed;
  for (const Retest& retest : retests_) {
    if (!retest.fails() || retest.entry != entry) continue;
    // Any case may fail of a bug that comes and goes, or of one that was accepted from other cases.
    const std::optional<Outcomes>& then = retest.record.outcomes;
    if (retest.finding.flaky() || !retest.record.value->after.empty() || !then ||
        then->digest != sample_digest(session, session.plan(), entry, then->cases)) {
      return {};
    }
    cases = cases == 0 ? then->cases : std::min(cases, then->cases);
    not_passed.insert(then->not_passed.begin(), then->not_passed.end());
  }
  std::set<int64_t> passed;
  for (int64_t index = 0; index < cases; ++index) {
    if (!not_passed.contains(index)) passed.insert(index);
  }
  return passed;
}

void Accepted::check_for_rises(Session& session) const {
  std::map<std::pair<std::size_t, std::string>, std::vector<const Record*>> by_rule;
  for (const Retest& retest : retests_) {
    if (retest.entry && !retest.passes)
      by_rule[{*retest.entry, retest.finding.failure.rule}].push_back(&retest.record);
  }
  Jobs jobs(session, [] { return "measuring how often the accepted findings fail"; });
  jobs.run(1, [&](int) {
    for (const auto& [key, records] : by_rule) {
      if (!jobs.stopping()) check_rule(session, key.first, key.second, records);
    }
  });
}

void Accepted::mark_untested(Report& report) const {
  for (const Record& record : records_) {
    Finding* const former = find_finding(report.former_findings, record.finding.id);
    if (former != nullptr && former->status == Status::not_retested)
      former->accepted = record.finding.accepted;
  }
}

}  // namespace warpsift
