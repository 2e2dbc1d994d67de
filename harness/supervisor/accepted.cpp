#include "harness/supervisor/accepted.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>

#include "harness/run/cases.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

constexpr const char* folder_without_corpus = "warpsift-accepted";

}  // namespace

std::filesystem::path accepted_folder(const Settings& settings) {
  return settings.corpus ? *settings.corpus / "accepted" : folder_without_corpus;
}

std::string sweep_digest(const Session& session, std::size_t entry, int64_t cases) {
  const Entry& point = session.plan().entries[entry];
  uint64_t digest = session.plan().seed;
  const auto take = [&](const std::string& text) {
    digest = XXH3_64bits_withSeed(text.data(), text.size(), digest);
  };
  take(WARPSIFT_VERSION + session.device().name);
  take(compact_text(contract_json(point.op->spec, point.contract)));
  for (int64_t index = 0; index < cases; ++index)
    take(compact_text(case_json(case_at(session.plan(), {entry, index}))));
  return fmt::format("{:016x}", digest);
}

Accepted::Accepted(const Settings& settings, std::vector<std::string>& bad_files) {
  for (const std::filesystem::path& folder : std::set{accepted_folder(settings), accepted_folder({})}) {
    for (Record& record : load_records(folder, bad_files)) {
      if (record.value && !record.finding.accepted.empty()) records_.push_back(std::move(record));
    }
  }
}

void Accepted::retest(Session& session, Worker& worker, Triage& triage, Comparison* comparison) {
  const std::vector<Entry>& entries = session.plan().entries;
  for (const Record& record : records_) {
    const auto entry = std::ranges::find(entries, record.finding.entry, &Entry::name);
    if (entry == entries.end()) continue;
    Tried tried{warpsift::retest(session, worker, triage, record)};
    if (comparison != nullptr && tried.retest.fails()) {
      const Finding& finding = record.finding;
      tried.against_baseline =
          comparison->verdict(session, entry - entries.begin(),
                              {*record.value, finding.failure, finding.attempts, finding.reproduced});
    }
    tried_.push_back(std::move(tried));
  }
}

std::set<std::string> Accepted::standing() const {
  std::set<std::string> ids;
  for (const Tried& tried : tried_) {
    if (!tried.retest.passes) ids.insert(tried.retest.finding.id);
  }
  return ids;
}

std::set<int64_t> Accepted::passed_then(const Session& session, std::size_t entry) const {
  int64_t cases = 0;
  std::set<int64_t> not_passed;
  for (const Tried& tried : tried_) {
    const Record& record = tried.retest.record;
    if (!tried.retest.fails() || record.finding.entry != session.plan().entries[entry].name) continue;
    // Any case may fail of a bug that comes and goes, or of one that was accepted from other cases.
    const std::optional<Outcomes>& then = record.outcomes;
    if (record.finding.flaky() || !then || then->digest != sweep_digest(session, entry, then->cases))
      return {};
    cases = cases == 0 ? then->cases : std::min(cases, then->cases);
    not_passed.insert(then->not_passed.begin(), then->not_passed.end());
  }
  std::set<int64_t> passed;
  for (int64_t index = 0; index < cases; ++index) {
    if (!not_passed.contains(index)) passed.insert(index);
  }
  return passed;
}

void Accepted::apply(Report& report, const std::filesystem::path& out) const {
  for (const auto& [retest, against_baseline] : tried_) {
    const std::string& reason = retest.record.finding.accepted;
    Finding* const met = find_finding(report.findings, retest.finding.id);
    if (met != nullptr && !retest.passes) {
      // What the baseline gets right is not the bug that the baseline has too.
      if (met->status != Status::broken || against_baseline == Status::broken) met->accepted = reason;
    } else if (retest.fails()) {
      list_retested(report, retest, out).status = against_baseline;
    } else if (Finding& former = list_retested(report, retest, out); former.status == retest.finding.status) {
      former.accepted = reason;
    }
  }
}

}  // namespace warpsift
