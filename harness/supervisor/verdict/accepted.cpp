#include "harness/supervisor/verdict/accepted.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/supervisor/verdict/sample.hpp"
#include "harness/supervisor/workers/jobs.hpp"

namespace warpsift {
namespace {

constexpr const char* folder_without_corpus = "warpsift-accepted";

/// Whether a record says enough to draw its sample again. Records of warpsift 1 do not.
bool has_sample(const Record& record) {
  return record.contract && record.outcomes && record.outcomes->cases > 0 &&
         record.outcomes->max_elements > 0;
}

double failing_share(const Record& record) {
  const Outcomes& then = *record.outcomes;
  return static_cast<double>(then.failures(record.finding.failure.rule, then.cases).size()) /
         static_cast<double>(then.cases);
}

/// The outcomes of a record's sample now. This run's own outcomes are used if it has run the same cases.
Outcomes sample_again(const Target& target, WorkerPool& workers, ReportBuilder& builder, std::size_t entry,
                      const Record& record, Seconds time) {
  const Outcomes& then = *record.outcomes;
  const std::optional<Outcomes> own =
      builder.edit([&](const Report& report) { return report.entries[entry].outcomes; });
  if (own && own->cases == then.cases && own->digest == then.digest) return *own;
  const Entry& now = target.entry(entry);
  Plan drawing =
      with_contract(target.plan(), entry, record.contract_for(now.op->spec).value_or(now.contract));
  drawing.entries[entry].contract.capturable &= target.device().graphs;
  drawing.seed = then.seed;
  drawing.min_elements = then.min_elements;
  drawing.max_elements = then.max_elements;
  return run_sample(target, workers, std::move(drawing), entry, then.cases, deadline_in(time));
}

/// Describes the rise if clearly more of the same cases break the rule now, and is empty otherwise. Only the
/// cases whose outcome has changed count as evidence.
std::string describe_rise(const Outcomes& then, const Outcomes& now, const std::string& rule) {
  const int64_t cases = std::min(then.cases, now.cases);
  const std::set<int64_t> before = then.failures(rule, cases);
  const std::set<int64_t> after = now.failures(rule, cases);
  const int64_t both = std::ranges::count_if(after, [&](int64_t index) { return before.contains(index); });
  if (!clearly_higher({std::ssize(after) - both, cases}, {std::ssize(before) - both, cases})) return "";
  return fmt::format("{} of {} sample cases break this rule, and {} did when it was accepted", after.size(),
                     cases, before.size());
}

/// Checks one rule for a rise. Of the rule's accepted findings, the one whose sample failed most often sets
/// the standard.
void check_rule(ReportBuilder& builder, std::size_t entry, const std::string& rule,
                const std::vector<const Record*>& records,
                const std::function<Outcomes(const Record&)>& outcomes_now) {
  const auto breaks_rule = [&](const Finding& finding) {
    return finding.entry == records[0]->finding.entry && finding.failure.rule == rule;
  };
  // A blocking finding would already explain a rise. A finding that the baseline shares is not at stake,
  // since each of its cases was compared with the baseline.
  const auto explains = [&](const Finding& finding) { return breaks_rule(finding) && finding.blocks(); };
  const auto at_stake = [&](const Finding& finding) {
    return breaks_rule(finding) && !finding.accepted.empty() && finding.status != Status::still_failing;
  };
  const std::vector<Finding> findings = builder.snapshot().findings;
  if (std::ranges::any_of(findings, explains) || std::ranges::none_of(findings, at_stake)) return;

  const Record* reference = nullptr;
  for (const Record* record : records) {
    if (has_sample(*record) && (reference == nullptr || failing_share(*record) > failing_share(*reference)))
      reference = record;
  }
  if (reference == nullptr) {
    return builder.note(entry,
                        fmt::format("the accepted finding {} does not record how often it failed; accept it "
                                    "again from a run of check, so that a rise can be seen",
                                    records[0]->finding.id));
  }
  const std::string rise = describe_rise(*reference->outcomes, outcomes_now(*reference), rule);
  if (rise.empty()) return;
  builder.edit([&](Report& report) {
    for (Finding& finding : report.findings) {
      if (!at_stake(finding)) continue;
      finding.rise = rise;
      finding.accepted.clear();
    }
  });
}

}  // namespace

std::filesystem::path accepted_folder(const CorpusOption& corpus, const std::filesystem::path& project) {
  return corpus ? *corpus / "accepted" : project / folder_without_corpus;
}

Accepted::Accepted(const CorpusOption& corpus, const std::filesystem::path& project,
                   std::vector<std::string>& bad_files) {
  for (const std::filesystem::path& folder : std::set<std::filesystem::path>{
           accepted_folder(corpus, project), project / folder_without_corpus, folder_without_corpus}) {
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

void Accepted::retest(const Retester& retester, Worker& worker, ReportBuilder& builder, Triage& triage,
                      Comparison* comparison) {
  for (const Record& record : records_) {
    const Finding& then = record.finding;
    if (!retester.has_entry_of(record)) continue;
    Retest now = retester.run(worker, record);
    if (now.passes && then.reproduced == 0) {
      now.passes = false;
      now.finding.status = Status::not_retested;
      now.finding.obstacle = "its case never failed a second time, so a pass says nothing";
    }
    if (comparison != nullptr && now.fails()) {
      now.finding.status =
          comparison->verdict(comparison->target(), worker, *now.entry,
                              {*record.value, now.finding.failure, then.attempts, then.reproduced});
    }
    if (!now.passes) triage.accept(then.id, then.accepted);
    list_retested(builder, triage, now);
    retests_.push_back(std::move(now));
  }
}

std::set<int64_t> Accepted::passed_then(const Target& target, std::size_t entry) const {
  int64_t cases = 0;
  std::set<int64_t> not_passed;
  for (const Retest& retest : retests_) {
    if (!retest.fails() || retest.entry != entry) continue;
    // No case is known to have passed if the accepted bug is intermittent, or if its sample had other cases.
    const std::optional<Outcomes>& then = retest.record.outcomes;
    if (retest.finding.flaky() || !retest.record.value->after.empty() || !then ||
        then->digest != sample_digest(target.device(), target.plan(), entry, then->cases)) {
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

void Accepted::check_for_rises(const Target& target, WorkerPool& workers, ReportBuilder& builder,
                               Seconds sample_time) const {
  std::map<std::pair<std::size_t, std::string>, std::vector<const Record*>> by_rule;
  for (const Retest& retest : retests_) {
    if (retest.entry && !retest.passes)
      by_rule[{*retest.entry, retest.finding.failure.rule}].push_back(&retest.record);
  }
  Jobs jobs(builder, [] { return "measuring how often the accepted findings fail"; });
  jobs.run(1, [&](int) {
    for (const auto& [key, records] : by_rule) {
      if (jobs.stopping()) return;
      const std::size_t entry = key.first;
      check_rule(builder, entry, key.second, records, [&](const Record& record) {
        return sample_again(target, workers, builder, entry, record, sample_time);
      });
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
