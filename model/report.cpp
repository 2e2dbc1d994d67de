#include "model/report.hpp"

#include <algorithm>
#include <tuple>

#include "model/errors.hpp"

namespace warpsift {
namespace {

constexpr int64_t report_schema = 1;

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
  return *this;
}

void Tally::fields(Field& field) {
  field.required("cases", cases);
  field.required("undecided", undecided);
  field.required("failed", failed);
  field.required("declined", declined);
  field.required("not_runnable", not_runnable);
}

void Outcomes::fields(Field& field) {
  field.required("digest", digest);
  field.required("cases", cases);
  field.check_range("cases", cases, 0, most_outcomes);
  field.required("not_passed", not_passed);
}

void EntryReport::fields(Field& field) {
  field.required("name", name);
  field.required("op", op);
  tally.fields(field);
  field.required("notes", notes);
  field.required("untested", untested);
  field.optional("least_shift", least_shift);
  field.optional("reach", reach);
  field.optional("outcomes", outcomes);
}

void Baseline::fields(Field& field) {
  field.required("target", target);
  field.required("target_info", target_info);
  field.required("expect_fix", expect_fix);
  field.required("broken", broken);
  field.required("fixed", fixed);
  field.required("still_failing", still_failing);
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

bool Report::lacks_expected_fix() const { return baseline && baseline->expect_fix && baseline->fixed == 0; }

void Report::sort_findings() {
  const auto key = [](const Finding& finding) {
    return std::tuple(!finding.accepted.empty(), finding.status, finding.entry, finding.id);
  };
  std::ranges::sort(findings, {}, key);
  std::ranges::sort(former_findings, {}, key);
}

int Report::exit_code() const {
  if (std::ranges::any_of(findings, &Finding::blocks)) return exit_findings;
  if (!bad_files.empty()) return exit_bad_input;
  if (!errors.empty()) return exit_cannot_run;
  return lacks_expected_fix() ? exit_findings : exit_clean;
}

void Report::fields(Field& field) {
  int64_t schema = report_schema;
  field.required("schema", schema);
  field.check(schema == report_schema, "schema", "is not one that this warpsift reads");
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
  int64_t cases = total().cases;
  field.required("cases", cases);
  field.required("findings", findings);
  field.optional("former_findings", former_findings);
  field.optional("baseline", baseline);
  field.optional("shards", shards);
  field.optional("missing_shards", missing_shards);
  field.required("entries", entries);
  field.optional("sources", sources);
  field.optional("timeline", timeline);
  field.required("notes", notes);
  field.required("bad_files", bad_files);
  field.required("errors", errors);
}

}  // namespace warpsift
