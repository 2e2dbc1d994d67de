#include "reports/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/errors.hpp"
#include "reports/repro/repro.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

using fmt::format;

template <class Items>
std::string joined(const Items& items, std::string_view between = ", ") {
  return fmt::to_string(fmt::join(items, between));
}

/// Such as "1 new, 2 known".
std::string standings(const std::vector<Finding>& findings) {
  std::vector<std::string> all;
  for (const Finding& finding : findings)
    all.push_back(finding.accepted.empty() || finding.flagged() ? standing(finding) : "accepted");
  std::vector<std::string> parts;
  for (const std::string& each : all) {
    const std::string part = format("{} {}", std::ranges::count(all, each), each);
    if (!each.empty() && !contains(parts, part)) parts.push_back(part);
  }
  return joined(parts);
}

std::string versioned(const std::string& target, const TargetInfo& info) {
  return info.version.empty() ? target : format("{} {}", target, info.version);
}

std::string device_text(const DeviceInfo& device) {
  return format("{} ({}{}{})", device.kind, device.name, device.driver.empty() ? "" : ", ", device.driver);
}

/// The `repro` command takes the words of `replay`.
std::string repro_command(std::string replay) {
  constexpr std::string_view verb = " replay ";
  const std::size_t at = replay.find(verb);
  return at == std::string::npos ? "" : replay.replace(at, verb.size(), " repro ");
}

/// Leaves out a fact without a text.
void add(Facts& facts, std::string label, const std::string& text) {
  const std::string trimmed = text.substr(0, text.find_last_not_of('\n') + 1);
  if (!trimmed.empty()) facts.push_back({std::move(label), trimmed});
}

}  // namespace

std::string lines_of(const Facts& facts) {
  std::string text;
  for (const Fact& fact : facts) text += format("{}: {}\n", fact.label, fact.text);
  return text;
}

std::string headline(const Report& report) {
  const int code = report.exit_code();
  const bool blocked = std::ranges::any_of(report.findings, &Finding::blocks);
  std::string text =
      report.findings.empty() ? "no findings" : counted(std::ssize(report.findings), "finding");
  if (const std::string parts = standings(report.findings); !parts.empty()) text += format(" ({})", parts);
  if (!report.former_findings.empty()) text += "; " + standings(report.former_findings);

  if (blocked) return text;
  if (code == exit_findings) return "No fix shown: " + text;
  if (code != exit_clean) return "Incomplete: " + text;
  return report.findings.empty() ? text.replace(0, 1, "N") : "Nothing blocks: " + text;
}

std::string subject(const Report& report) {
  return format("{} on {} ({})", versioned(report.target, report.target_info), report.device.kind,
                report.device.name);
}

std::string origin(const TargetInfo& info) {
  if (info.path.empty()) return "";
  return format("{}{}{}{}", info.path, info.commit.empty() ? "" : " at ", info.commit,
                info.dirty.value_or(false) ? ", with uncommitted changes" : "");
}

Facts comparisons(const Report& report) {
  Facts facts;
  if (const auto& base = report.baseline) {
    const std::string from = origin(base->target_info);
    add(facts, "baseline",
        format("{}{}: {} broken, {} fixed, {} still failing", versioned(base->target, base->target_info),
               from.empty() ? "" : " from " + from, counted(base->broken, "case"), with_commas(base->fixed),
               with_commas(base->still_failing)));
  }
  if (report.shards.empty() && report.missing_shards.empty()) return facts;
  std::vector<int64_t> present;
  for (const Shard& shard : report.shards) present.push_back(shard.index);
  std::string text =
      present.empty() ? "none" : format("{} of {}", runs_text(present), report.shards[0].count);
  if (!report.missing_shards.empty()) text += "; missing: " + runs_text(report.missing_shards);
  add(facts, "shards", text);
  return facts;
}

Facts run_facts(const Report& report) {
  Facts facts = comparisons(report);
  add(facts, "target", versioned(report.target, report.target_info));
  add(facts, "loaded from", origin(report.target_info));
  add(facts, "contract", joined(report.overrides, " "));
  add(facts, "device", device_text(report.device));
  add(facts, "host", report.host);
  add(facts, "seed", std::to_string(report.seed));
  add(facts, "started", report.started);
  add(facts, "took", format("{:.1f} s{}", report.seconds, report.interrupted ? ", until interrupted" : ""));
  add(facts, "warpsift", report.version);
  return facts;
}

std::vector<const Finding*> all_findings(const Report& report) {
  std::vector<const Finding*> all;
  for (const Finding& finding : report.findings) all.push_back(&finding);
  for (const Finding& finding : report.former_findings) all.push_back(&finding);
  return all;
}

std::string standing(const Finding& finding) {
  if (finding.flagged()) return "accepted but fixed";
  std::string text(finding.status == Status::none ? "" : name_of(finding.status));
  std::ranges::replace(text, '_', ' ');
  if (!finding.accepted.empty()) text += text.empty() ? "accepted" : ", accepted";
  return text;
}

std::string kind(const Finding& finding) {
  return format("{}: {}/{}", finding.entry, name_of(finding.failure.check), finding.failure.rule);
}

Facts finding_facts(const Finding& finding) {
  Facts facts;
  add(facts, "expected", finding.failure.expected);
  add(facts, "actual", finding.failure.actual);
  add(facts, "needs", joined(finding.traits));
  if (finding.flaky())
    add(facts, "flaky", format("failed in {} of {} further runs", finding.reproduced, finding.attempts));
  add(facts, "since", finding.since);
  add(facts, "accepted", finding.accepted);
  if (finding.flagged()) add(facts, "flagged", "its case passes now, so it need no longer be accepted");
  add(facts, "replay", finding.replay);
  if (finding.status < Status::fixed && !why_no_repro(finding.failure))
    add(facts, "repro", repro_command(finding.replay));
  return facts;
}

Facts problems(const Report& report) {
  Facts facts;
  for (const std::string& file : report.bad_files) add(facts, "bad file", file);
  for (const std::string& error : report.errors) add(facts, "error", error);
  if (report.lacks_expected_fix())
    add(facts, "no fix", "--expect-fix was given, and no case fails on the baseline and passes here");
  return facts;
}

Facts notes(const Report& report) {
  Facts facts;
  for (const std::string& note : report.notes) add(facts, "note", note);
  for (const EntryReport& entry : report.entries) {
    for (const std::string& note : entry.notes) add(facts, "note", entry.name + ": " + note);
    if (entry.least_shift > 0) {
      add(facts, "note",
          format("{}: the most sensitive case would have seen {:.2g} % of a row's mass misplaced", entry.name,
                 100 * entry.least_shift));
    }
  }
  return facts;
}

Facts untested(const Report& report) {
  Facts facts;
  for (const EntryReport& entry : report.entries) {
    std::vector<std::string> lines;
    if (entry.tally.cases == 0) lines.emplace_back("No case ran.");
    if (!entry.untested.empty()) lines.push_back("Ruled out: " + joined(entry.untested, "; "));
    if (entry.reach && !entry.reach->unreached.empty())
      lines.push_back("Not reached: " + joined(entry.reach->unreached, "; "));
    add(facts, entry.name, joined(lines, "\n"));
  }
  return facts;
}

Cells entry_cells(const Report& report) {
  Cells cells{{"entry point", "cases", "failed", "undecided", "declined", "not runnable"}};
  for (const EntryReport& entry : report.entries) {
    const Tally& tally = entry.tally;
    cells.push_back({entry.name, with_commas(tally.cases), with_commas(tally.failed),
                     with_commas(tally.undecided), with_commas(tally.declined),
                     with_commas(tally.not_runnable)});
  }
  return cells;
}

Cells shard_cells(const Report& report) {
  Cells cells{{"shard", "host", "device", "target", "seed", "cases", "seconds"}};
  for (const Shard& shard : report.shards) {
    const TargetInfo& info = shard.target_info;
    cells.push_back({format("{}/{}{}", shard.index, shard.count, shard.interrupted ? ", interrupted" : ""),
                     shard.host, device_text(shard.device), info.commit.empty() ? info.version : info.commit,
                     std::to_string(shard.seed), with_commas(shard.cases), format("{:.1f}", shard.seconds)});
  }
  return cells;
}

}  // namespace warpsift
