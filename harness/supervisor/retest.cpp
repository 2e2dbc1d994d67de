#include "harness/supervisor/retest.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/saved_runs.hpp"
#include "model/files.hpp"

namespace warpsift {

Retest not_retested(const Record& record) {
  Retest result{record, record.finding};
  result.finding.status = Status::not_retested;
  result.finding.count = 0;
  // Its id may also be that of a finding with another case.
  result.finding.case_file = fmt::format("former/{}.json", record.finding.id);
  return result;
}

Retest retest(Session& session, Worker& worker, Triage& triage, const Record& record) {
  Retest result = not_retested(record);
  const std::vector<Entry>& entries = session.plan().entries;
  const auto found = std::ranges::find(entries, record.finding.entry, &Entry::name);
  if (found == entries.end() || !record.value || record.value->op != found->op->spec.name) return result;
  const auto entry = static_cast<std::size_t>(found - entries.begin());
  // Without its tool, such a case would pass for fixed.
  const std::optional<Sanitizer> tool = sanitizer_of(record.finding.failure);
  if (tool && !session.settings().sanitize) return result;
  worker.sanitize(tool);

  // The seed also orders the emulator's threads.
  Plan as_recorded = session.plan();
  as_recorded.seed = record.seed;
  worker.follow(as_recorded);
  const int64_t runs = record.finding.flaky() ? runs_if_flaky : usual_runs(session, entry);
  const Verdict verdict = *run_until_failure(session, worker, entry, *record.value, runs).reply.verdict;
  worker.follow(session.plan());
  worker.sanitize(std::nullopt);

  Finding& finding = result.finding;
  result.passes = verdict.ran() && !verdict.failure;
  if (result.passes && contains(record.devices, session.device().kind) &&
      record.overrides == session.settings().overrides) {
    finding.status = Status::fixed;
  } else if (verdict.failure && verdict.failure->same_kind(finding.failure)) {
    finding.status = Status::known;
    finding.failure = *verdict.failure;
    finding.count = 1;
    finding.case_file = fmt::format("cases/{}.json", finding.id);
  } else if (verdict.failure) {
    triage.add({entry, *record.value, *verdict.failure, traits_of(*record.value, found->contract)});
  }
  finding.replay = replay_command(session, finding, record.seed);
  return result;
}

Finding& list_retested(Report& report, const Retest& retest, const std::filesystem::path& out) {
  std::vector<Finding>& list = retest.fails() ? report.findings : report.former_findings;
  if (Finding* listed = find_finding(list, retest.finding.id)) return *listed;
  write_file(out / retest.finding.case_file, case_text(*retest.record.value));
  return list.emplace_back(retest.finding);
}

Finding* find_finding(std::vector<Finding>& findings, const std::string& id) {
  const auto found = std::ranges::find(findings, id, &Finding::id);
  return found != findings.end() ? &*found : nullptr;
}

}  // namespace warpsift
