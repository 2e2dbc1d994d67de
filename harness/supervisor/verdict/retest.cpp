#include "harness/supervisor/verdict/retest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "harness/supervisor/search/saved_runs.hpp"
#include "model/contract_changes.hpp"
#include "model/files.hpp"
#include "model/json.hpp"

namespace warpsift {

Verdict Retester::run_under(const Contract& contract, Worker& worker, std::size_t entry,
                            const Record& record) const {
  Plan plan = with_contract(target_.plan(), entry, contract);
  plan.seed = record.seed;  // The seed also orders the emulator's threads.
  const TemporaryPlan as_recorded(worker, std::move(plan));
  worker.sanitize(sanitizer_of(record.finding.failure));
  const int64_t runs =
      record.finding.flaky() ? runs_if_flaky : usual_runs(target_.entry(entry).contract, rerun_);
  const Reply reply = with_retry([&] { return run_until_failure(worker, entry, *record.value, runs); }).reply;
  worker.sanitize(std::nullopt);
  return *reply.verdict;
}

std::string Retester::doubt_about_pass(Worker& worker, std::size_t entry, const Record& record) const {
  if (!contains(record.devices, target_.device().kind))
    return fmt::format("it failed on {}, and this run is on {}", fmt::join(record.devices, " and "),
                       target_.device().kind);
  // The text after the GPU's own architecture says how the target was built. A fix may change that, so it is
  // ignored.
  const auto gpu = [](const std::string& architecture) {
    return architecture.substr(0, architecture.find(' '));
  };
  const std::string here = gpu(target_.device().architecture);
  if (target_.device().kind == "cuda" && !record.architecture.empty() && gpu(record.architecture) != here)
    return fmt::format("it failed on {}, and this run is on {}", gpu(record.architecture), here);
  const OpSpec& op = target_.entry(entry).op->spec;
  const Contract& declared = target_.described(entry).entry.contract;
  const std::optional<Contract> then = record.contract_for(op);
  if (then && contract_json(op, *then) == contract_json(op, declared)) return "";
  if (record.overrides != target_.options().overrides) return "it failed under other --contract overrides";
  if (!then) return "";

  const std::vector<std::string> lost = lost_coverage(op, *then, declared);
  if (lost.empty()) return "";
  const Verdict verdict = run_under(held_to(target_.entry(entry).contract, *then), worker, entry, record);
  if (verdict.ran() && !verdict.failure) return "";
  return fmt::format("its case passes only because the contract lost {}", fmt::join(lost, "; "));
}

Retest not_retested(const Record& record, std::string obstacle) {
  Retest result{record, record.finding};
  result.finding.status = Status::not_retested;
  result.finding.obstacle = std::move(obstacle);
  result.finding.count = 0;
  // A current finding with another case may have the same id, so this case gets a folder of its own.
  result.finding.case_file = fmt::format("former/{}.json", record.finding.id);
  return result;
}

bool Retester::has_entry_of(const Record& record) const {
  return std::ranges::count(target_.plan().entries, record.finding.entry, &Entry::name) > 0;
}

Retest Retester::run(Worker& worker, const Record& record) const {
  const std::vector<Entry>& entries = target_.plan().entries;
  const auto found = std::ranges::find(entries, record.finding.entry, &Entry::name);
  if (found == entries.end() || record.value->op != found->op->spec.name)
    return not_retested(record, "this run does not have its entry point");
  // Without compute-sanitizer, such a case would pass and look fixed.
  if (sanitizer_of(record.finding.failure) && !rerun_.sanitize)
    return not_retested(record, "only --sanitize can show it");

  Retest result = not_retested(record, "");
  const auto entry = static_cast<std::size_t>(found - entries.begin());
  result.entry = entry;
  Finding& finding = result.finding;
  const Verdict verdict = run_under(found->contract, worker, entry, record);
  if (!verdict.ran()) {
    finding.obstacle =
        fmt::format("its case {}: {}",
                    verdict.outcome == Outcome::declined ? "was declined" : "could not run", verdict.reason);
  } else if (!verdict.failure) {
    result.passes = true;
    finding.obstacle = doubt_about_pass(worker, entry, record);
    if (finding.obstacle.empty()) finding.status = Status::fixed;
  } else if (verdict.failure->same_kind(finding.failure)) {
    finding.status = Status::none;
    finding.failure = *verdict.failure;
    finding.case_file = fmt::format("cases/{}.json", finding.id);
  } else {
    result.other = verdict.failure;
    finding.obstacle = "its case now fails in another way";
  }
  replays_.set(finding, record.seed);
  return result;
}

void list_retested(ReportBuilder& builder, Triage& triage, const Retest& retest) {
  const auto list = retest.fails() ? &Report::findings : &Report::former_findings;
  Finding finding = retest.finding;
  if (builder.edit([&](Report& report) { return find_finding(report.*list, finding.id) != nullptr; })) return;
  write_file(builder.folder() / finding.case_file, case_text(*retest.record.value));
  // Triage may add a note to the report, so the report's lock must not be held here.
  if (retest.fails()) triage.add_known(*retest.entry, finding);
  builder.edit([&](Report& report) { (report.*list).push_back(std::move(finding)); });
}

void triage_other_failure(Triage& triage, const Retest& retest) {
  if (retest.other) triage.add_extra(*retest.entry, *retest.record.value, *retest.other);
}

void settle_retested(Report& report) {
  for (Finding& finding : report.findings) finding.count = std::max<int64_t>(finding.count, 1);
  std::erase_if(report.former_findings, [&](const Finding& former) {
    return !former.flagged() && find_finding(report.findings, former.id) != nullptr;
  });
}

}  // namespace warpsift
