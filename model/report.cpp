#include "model/report.hpp"

#include <algorithm>
#include <tuple>

#include "model/json.hpp"
#include "model/run_verdict.hpp"

namespace warpsift {
namespace {

constexpr int64_t report_schema = 1;

Json tested_json(const Report& report) {
  const Tally total = report.total();
  return {{"device", report.device.name},
          {"attempted", report.attempted()},
          {"judged", total.cases},
          {"undecided", total.undecided},
          {"unreached", report.unreached()}};
}

/// Scripts read `errors` for every reason behind exit 3, so the key also lists why the run is incomplete.
void bind_errors(Field& field, std::vector<std::string>& errors, const RunVerdict& verdict) {
  std::vector<std::string> incomplete;
  for (const Reason& reason : verdict.reasons) {
    if (reason.cause == Cause::incomplete && !reason.waived) incomplete.push_back(reason.text);
  }
  std::vector<std::string> all = errors;
  all.insert(all.end(), incomplete.begin(), incomplete.end());
  field.required("errors", all);
  if (!field.reading()) return;
  std::erase_if(all, [&](const std::string& error) { return contains(incomplete, error); });
  errors = std::move(all);
}

}  // namespace

void Finding::fields(Field& field) {
  field.required("id", id);
  field.check(!id.empty() && !contains(id, '/'), "id", "must be a name for a file");
  field.required("entry", entry);
  field.required("op", op);
  failure.fields(field);
  field.required("traits", traits);
  field.required("count", count);
  field.required("attempts", attempts);
  field.required("reproduced", reproduced);
  field.required("minimised", minimised);
  field.required("first_seconds", first_seconds);
  field.required("first_cases", first_cases);
  field.required("case", case_file);
  field.required("replay", replay);
  field.optional("status", status, Status::none);
  field.optional("since", since);
  field.optional("accepted", accepted);
  field.optional("relative_replay", relative_replay);
  field.optional("rise", rise);
  field.optional("obstacle", obstacle);
  field.optional("passes_with", passes_with);
  bool stale = flagged();
  field.optional("flagged", stale);
}

void Tally::add(Outcome outcome, int64_t count) {
  if (outcome == Outcome::declined) {
    declined += count;
  } else if (outcome == Outcome::not_runnable) {
    not_runnable += count;
  } else {
    cases += count;
    if (outcome == Outcome::undecided) undecided += count;
    if (outcome == Outcome::failed) failed += count;
  }
}

Tally& Tally::operator+=(const Tally& other) {
  cases += other.cases;
  undecided += other.undecided;
  failed += other.failed;
  declined += other.declined;
  not_runnable += other.not_runnable;
  outside += other.outside;
  timeouts += other.timeouts;
  return *this;
}

void Tally::fields(Field& field) {
  field.required("cases", cases);
  field.required("undecided", undecided);
  field.required("failed", failed);
  field.required("declined", declined);
  field.required("not_runnable", not_runnable);
  field.optional("outside", outside);
  field.optional("timeouts", timeouts);
}

void Outcomes::add(Outcome outcome, const std::string& rule) {
  if (outcome != Outcome::passed && outcome != Outcome::undecided) not_passed.push_back(cases);
  if (outcome == Outcome::failed) failed[rule].push_back(cases);
  ++cases;
}

std::set<int64_t> Outcomes::failures(const std::string& rule, int64_t first) const {
  const auto found = failed.find(rule);
  if (found == failed.end()) return {};
  std::set<int64_t> indices(found->second.begin(), found->second.end());
  indices.erase(indices.lower_bound(first), indices.end());
  return indices;
}

void Outcomes::fields(Field& field) {
  field.required("digest", digest);
  field.required("cases", cases);
  field.check_range("cases", cases, 0, most_outcomes);
  field.required("not_passed", not_passed);
  field.optional("failed", failed);
  field.optional("seed", seed);
  field.optional("min_elements", min_elements);
  field.optional("max_elements", max_elements);
  field.check_range("max_elements", max_elements, 0, most_elements);
  field.check_range("min_elements", min_elements, max_elements > 0 ? 1 : 0, max_elements);
}

void LeftOut::fields(Field& field) {
  field.required("key", key);
  field.required("untested", untested);
  field.required("reason", reason);
}

void EntryReport::fields(Field& field) {
  field.required("name", name);
  field.required("op", op);
  tally.fields(field);
  field.optional("planned", planned);
  int64_t stopped_before = not_run();
  field.optional("not_run", stopped_before);
  field.required("notes", notes);
  field.required("untested", untested);
  field.optional("left_out", left_out);
  field.optional("least_shift", least_shift);
  field.optional("reach", reach);
  field.optional("outcomes", outcomes);
  Json declared = contract ? *contract : Json();
  field.optional("contract", declared);
  if (field.reading() && !declared.empty()) contract = std::make_shared<const Json>(std::move(declared));
}

void Baseline::fields(Field& field) {
  field.required("target", target);
  field.required("target_info", target_info);
  field.required("expect_fix", expect_fix);
  field.required("broken", broken);
  field.required("fixed", fixed);
  field.required("still_failing", still_failing);
  field.optional("lost", lost);
  field.optional("allow_narrowing", allow_narrowing);
}

void Shard::fields(Field& field) {
  field.required("index", index);
  field.required("count", count);
  field.check_range("count", count, 1, most_shards);
  field.check_range("index", index, 1, count);
  field.required("target_info", target_info);
  field.required("device_info", device);
  field.required("host", host);
  field.required("seed", seed);
  field.required("seconds", seconds);
  field.required("cases", cases);
  field.required("interrupted", interrupted);
}

Tally Report::total() const {
  Tally total;
  for (const EntryReport& entry : entries) total += entry.tally;
  return total;
}

int64_t Report::attempted() const {
  int64_t count = 0;
  for (const EntryReport& entry : entries)
    count += entry.tally.ended() + entry.not_run() - entry.tally.outside;
  return count;
}

std::vector<std::string> Report::unreached() const {
  std::vector<std::string> situations;
  for (const EntryReport& entry : entries) {
    if (!entry.reach) continue;
    for (const std::string& situation : entry.reach->unreached)
      situations.push_back(entry.name + ": " + situation);
  }
  return situations;
}

void Report::sort_findings() {
  const auto key = [](const Finding& finding) {
    return std::tuple(!finding.accepted.empty(), finding.status, finding.entry, finding.id);
  };
  std::ranges::sort(findings, {}, key);
  std::ranges::sort(former_findings, {}, key);
}

void Report::fields(Field& field) {
  int64_t schema = report_schema;
  field.required("schema", schema);
  field.check(schema == report_schema, "schema", "is not one that this warpsift reads");
  // These two keys are worked out from the others.
  std::optional<RunVerdict> verdict;
  Json tested;
  if (!field.reading()) {
    verdict = verdict_of(*this);
    tested = tested_json(*this);
  }
  field.optional("verdict", verdict);
  field.optional("tested", tested);
  field.required("version", version);
  field.required("command", command);
  field.required("target", target);
  field.required("target_info", target_info);
  field.required("overrides", overrides);
  field.required("device", device.kind);
  field.required("device_info", device);
  field.required("host", host);
  field.required("seed", seed);
  field.required("started", started);
  field.required("seconds", seconds);
  field.required("interrupted", interrupted);
  field.optional("allow_skip", allow_skip);
  field.optional("fail_fast", fail_fast);
  field.optional("night", night);
  int64_t cases = total().cases;
  field.required("cases", cases);
  field.required("findings", findings);
  field.optional("former_findings", former_findings);
  field.optional("baseline", baseline);
  field.optional("shards", shards);
  field.optional("missing_shards", missing_shards);
  field.required("entries", entries);
  field.optional("deselected", deselected);
  field.optional("sources", sources);
  field.optional("timeline", timeline);
  field.required("notes", notes);
  field.required("bad_files", bad_files);
  bind_errors(field, errors, verdict.value_or(RunVerdict{}));
  // Version 1 did not store `--allow-skip`, and listed every skip that it refused as an error.
  if (!verdict) allow_skip = true;
}

}  // namespace warpsift
