#include "harness/supervisor/verdict/retest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "harness/supervisor/triage/replay_command.hpp"
#include "model/contract_changes.hpp"
#include "model/files.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

/// Runs a record's case as the run that recorded it did, but under `contract`.
Verdict run_record(Session& session, Worker& worker, std::size_t entry, const Record& record,
                   const Contract& contract) {
  Plan plan = with_contract(session.plan(), entry, contract);
  plan.seed = record.seed;  // It also orders the emulator's threads.
  const TemporaryPlan as_recorded(worker, std::move(plan));
  worker.sanitize(sanitizer_of(record.finding.failure));
  const int64_t runs = record.finding.flaky() ? runs_if_flaky : usual_runs(session, entry);
  const Reply reply = with_retry([&] { return run_until_failure(worker, entry, *record.value, runs); }).reply;
  worker.sanitize(std::nullopt);
  return *reply.verdict;
}

/// Why a case that passes here may not be fixed. It is empty if the case is fixed.
std::string doubt_about_pass(Session& session, Worker& worker, std::size_t entry, const Record& record) {
  if (!contains(record.devices, session.device().kind))
    return fmt::format("it failed on {}, and this run is on {}", fmt::join(record.devices, " and "),
                       session.device().kind);
  // What follows the GPU's own architecture says how the target was built, which a fix may change.
  const auto gpu = [](const std::string& architecture) {
    return architecture.substr(0, architecture.find(' '));
  };
  const std::string here = gpu(session.device().architecture);
  if (session.device().kind == "cuda" && !record.architecture.empty() && gpu(record.architecture) != here)
    return fmt::format("it failed on {}, and this run is on {}", gpu(record.architecture), here);
  const OpSpec& op = session.plan().entries[entry].op->spec;
  const Contract& declared = session.described(entry).entry.contract;
  const std::optional<Contract> then = record.contract_for(op);
  if (then && contract_json(op, *then) == contract_json(op, declared)) return "";
  if (record.overrides != session.settings().overrides) return "it failed under other --contract overrides";
  if (!then) return "";

  const std::vector<std::string> lost = lost_coverage(op, *then, declared);
  if (lost.empty()) return "";
  const Verdict verdict =
      run_record(session, worker, entry, record, held_to(session.plan().entries[entry].contract, *then));
  if (verdict.ran() && !verdict.failure) return "";
  return fmt::format("its case passes only because the contract lost {}", fmt::join(lost, "; "));
}

}  // namespace

Retest not_retested(const Record& record, std::string obstacle) {
  Retest result{record, record.finding};
  result.finding.status = Status::not_retested;
  result.finding.obstacle = std::move(obstacle);
  result.finding.count = 0;
  // Its id may also be that of a finding with another case.
  result.finding.case_file = fmt::format("former/{}.json", record.finding.id);
  return result;
}

Retest retest(Session& session, Worker& worker, const Record& record) {
  const std::vector<Entry>& entries = session.plan().entries;
  const auto found = std::ranges::find(entries, record.finding.entry, &Entry::name);
  if (found == entries.end() || record.value->op != found->op->spec.name)
    return not_retested(record, "this run does not have its entry point");
  // Without its tool, such a case would pass for fixed.
  if (sanitizer_of(record.finding.failure) && !session.settings().sanitize)
    return not_retested(record, "only --sanitize can show it");

  Retest result = not_retested(record, "");
  const auto entry = static_cast<std::size_t>(found - entries.begin());
  result.entry = entry;
  Finding& finding = result.finding;
  const Verdict verdict = run_record(session, worker, entry, record, found->contract);
  if (!verdict.ran()) {
    finding.obstacle =
        fmt::format("its case {}: {}",
                    verdict.outcome == Outcome::declined ? "was declined" : "could not run", verdict.reason);
  } else if (!verdict.failure) {
    result.passes = true;
    finding.obstacle = doubt_about_pass(session, worker, entry, record);
    if (finding.obstacle.empty()) finding.status = Status::fixed;
  } else if (verdict.failure->same_kind(finding.failure)) {
    finding.status = Status::none;
    finding.failure = *verdict.failure;
    finding.case_file = fmt::format("cases/{}.json", finding.id);
  } else {
    result.other = verdict.failure;
    finding.obstacle = "its case now fails in another way";
  }
  set_replay(finding, session, record.seed);
  return result;
}

void list_retested(Session& session, Triage& triage, const Retest& retest) {
  session.record([&](Report& report) {
    std::vector<Finding>& list = retest.fails() ? report.findings : report.former_findings;
    if (find_finding(list, retest.finding.id) != nullptr) return;
    write_file(session.settings().out / retest.finding.case_file, case_text(*retest.record.value));
    list.push_back(retest.finding);
    if (retest.fails()) triage.know(*retest.entry, list.back());
  });
}

void triage_other_failure(Session& session, Triage& triage, const Retest& retest) {
  if (retest.other)
    triage.add_extra(failing_case(session, *retest.entry, *retest.record.value, *retest.other));
}

void settle_retested(Report& report) {
  for (Finding& finding : report.findings) finding.count = std::max<int64_t>(finding.count, 1);
  std::erase_if(report.former_findings, [&](const Finding& former) {
    return !former.flagged() && find_finding(report.findings, former.id) != nullptr;
  });
}

}  // namespace warpsift
