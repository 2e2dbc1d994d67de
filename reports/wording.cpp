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
std::string status_counts(const std::vector<Finding>& findings) {
  std::vector<std::string> all;
  for (const FindingGroup& group : groups_of(findings)) {
    const Finding& finding = *group.finding;
    all.push_back(finding.accepted.empty() || finding.flagged() ? status_text(finding) : "accepted");
  }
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
  std::vector<std::string> parts{device.name, device.architecture, device.driver};
  std::erase(parts, "");
  return format("{} ({})", device.kind, joined(parts));
}

/// Such as "97.5 %". Only none is "0 %", and only all is "100 %".
std::string share(int64_t part, int64_t whole) {
  if (part <= 0 || part >= whole) return part <= 0 ? "0 %" : "100 %";
  return format("{:.1f} %",
                std::clamp(100.0 * static_cast<double>(part) / static_cast<double>(whole), 0.1, 99.9));
}

/// The devices of a run, or of its shards.
std::string devices_text(const Report& report) {
  std::vector<std::string> devices{device_text(report.device)};
  for (const Shard& shard : report.shards) {
    if (!contains(devices, device_text(shard.device))) devices.push_back(device_text(shard.device));
  }
  return joined(devices, " and ");
}

/// What became of the cases that were not judged, such as "3 declined, 40 never run".
std::string unjudged_text(const Report& report) {
  const Tally total = report.total();
  const int64_t never_run = report.attempted() - (total.ended() - total.outside);
  std::vector<std::string> parts;
  for (const auto& [count, what] :
       {std::pair(total.declined - total.outside, "declined"), std::pair(total.not_runnable, "not runnable"),
        std::pair(never_run, "never run")}) {
    if (count > 0) parts.push_back(format("{} {}", with_commas(count), what));
  }
  return joined(parts);
}

std::string unreached_text(const Report& report) {
  constexpr std::size_t most_named = 3;
  if (std::ranges::none_of(report.entries, [](const EntryReport& entry) { return entry.reach.has_value(); }))
    return "";
  std::vector<std::string> situations = report.unreached();
  const std::size_t count = situations.size();
  if (count == 0) return "none; the cases met every situation that the contracts allow";
  situations.resize(std::min(count, most_named));
  if (count > most_named) situations.push_back(format("and {} more", count - most_named));
  return format("{} never reached ({})", counted(static_cast<int64_t>(count), "situation"),
                joined(situations, "; "));
}

/// Turns a `replay` command into the `repro` command, which takes the same arguments.
std::string repro_command(std::string replay) {
  constexpr std::string_view verb = " replay ";
  const std::size_t at = replay.find(verb);
  return at == std::string::npos ? "" : replay.replace(at, verb.size(), " repro ");
}

/// Adds a fact, unless its text is empty.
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
  const std::vector<FindingGroup> groups = groups_of(report.findings);
  std::string text = groups.empty() ? "no findings" : counted(std::ssize(groups), "finding");
  if (const std::string parts = status_counts(report.findings); !parts.empty())
    text += format(" ({})", parts);
  if (!report.former_findings.empty()) text += "; " + status_counts(report.former_findings);

  const RunVerdict verdict = verdict_of(report);
  const Reason* const reason = verdict.decisive();
  if (reason == nullptr) return groups.empty() ? text.replace(0, 1, "N") : "Nothing blocks: " + text;
  if (reason->cause == Cause::finding) return text;
  if (reason->cause == Cause::lost_coverage) return "Coverage lost: " + text;
  return (reason->cause == Cause::no_fix ? "No fix shown: " : "Incomplete: ") + text;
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

Facts scope_facts(const Report& report) {
  const Tally total = report.total();
  const std::string unjudged = unjudged_text(report);
  Facts facts;
  add(facts, "device", devices_text(report));
  add(facts, "judged",
      format("{} of {} ({}), of which {} undecided{}{}", with_commas(total.cases),
             counted(report.attempted(), "case"), share(total.cases, report.attempted()),
             share(total.undecided, total.cases), unjudged.empty() ? "" : "; ", unjudged));
  add(facts, "unreached", unreached_text(report));
  for (const std::string& note : report.notes) add(facts, "note", note);
  for (const Reason& reason : verdict_of(report).reasons) {
    if (reason.waived) add(facts, "allowed", reason.text);
  }
  return facts;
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
  add(facts, "host", report.host);
  add(facts, "seed", std::to_string(report.seed));
  add(facts, "started", report.started);
  add(facts, "took", format("{:.1f} s{}", report.seconds, report.interrupted ? ", until interrupted" : ""));
  add(facts, "warpsift", report.version);
  return facts;
}

std::string status_text(const Finding& finding) {
  if (finding.flagged()) return "accepted but fixed";
  std::string text(finding.status == Status::none ? "" : name_of(finding.status));
  std::ranges::replace(text, '_', ' ');
  if (!finding.rise.empty()) text += text.empty() ? "fails more often" : ", fails more often";
  if (!finding.accepted.empty()) text += text.empty() ? "accepted" : ", accepted";
  return text;
}

std::string entries_of(const FindingGroup& group) {
  std::string entries = group.finding->entry;
  for (const Finding* other : group.others) entries += ", " + other->entry;
  return entries;
}

std::string kind(const FindingGroup& group) {
  return format("{}: {}/{}", entries_of(group), name_of(group.finding->failure.check),
                group.finding->failure.rule);
}

Facts finding_facts(const Report& report, const FindingGroup& group, bool relative) {
  const Finding& finding = *group.finding;
  Facts facts;
  add(facts, "expected", finding.failure.expected);
  add(facts, "actual", finding.failure.actual);
  // A replay runs a case as it is, and shrinks nothing.
  const bool unshrunk = !finding.minimised && report.command != "replay";
  add(facts, unshrunk ? "has" : "needs", joined(finding.traits));
  if (unshrunk) {
    add(facts, "not shrunk",
        "its case may be far larger than the bug needs, and its id may change; `warpsift shrink` goes on "
        "from it");
  }
  if (finding.flaky())
    add(facts, "flaky", format("failed in {} of {} further runs", finding.reproduced, finding.attempts));
  if (!finding.passes_with.empty())
    add(facts, "contract", format("its case passes with --contract {}", joined(finding.passes_with, " or ")));
  add(facts, "since", finding.since);
  add(facts, "accepted", finding.accepted);
  if (!finding.rise.empty()) add(facts, "rise", finding.rise + ", so it is no longer accepted");
  if (finding.flagged()) add(facts, "flagged", "its case passes now, so it need no longer be accepted");
  add(facts, "obstacle", finding.obstacle);
  for (const Finding* other : group.others)
    add(facts, "also on", format("{}, as {}: {}", other->entry, other->id, other->failure.summary));
  const std::string& replay =
      relative && !finding.relative_replay.empty() ? finding.relative_replay : finding.replay;
  add(facts, "replay", replay);
  if (finding.status < Status::fixed && !why_no_repro(finding.failure))
    add(facts, "repro", repro_command(replay));
  return facts;
}

std::string label_of(Cause cause) {
  std::string label(name_of(cause));
  std::ranges::replace(label, '_', ' ');
  return label;
}

Facts problems(const Report& report) {
  Facts facts;
  bool narrows = false;
  for (const Reason& reason : verdict_of(report).reasons) {
    if (reason.cause == Cause::finding || reason.waived) continue;
    add(facts, label_of(reason.cause), reason.text);
    narrows |= reason.cause == Cause::lost_coverage;
  }
  if (narrows) add(facts, "hint", "--allow-narrowing accepts coverage that is given up on purpose");
  return facts;
}

Facts notes(const Report& report) {
  Facts facts;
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
    std::vector<std::string> unexplained = entry.untested;
    for (const LeftOut& one : entry.left_out) std::erase(unexplained, one.untested);
    if (!unexplained.empty()) lines.push_back("Ruled out: " + joined(unexplained, "; "));
    if (entry.reach && !entry.reach->unreached.empty())
      lines.push_back("Not reached: " + joined(entry.reach->unreached, "; "));
    add(facts, entry.name, joined(lines, "\n"));
  }
  return facts;
}

Facts left_out(const Report& report) {
  std::vector<std::string> sentences;
  std::map<std::string, std::vector<std::string>> entries;
  for (const EntryReport& entry : report.entries) {
    std::map<std::string, std::vector<std::string>> groups;
    for (const LeftOut& one : entry.left_out) groups[one.reason].push_back(one.untested);
    for (const LeftOut& one : entry.left_out) {
      const std::string sentence = format("{}, because {}", joined(groups[one.reason], "; "), one.reason);
      std::vector<std::string>& names = entries[sentence];
      if (names.empty()) sentences.push_back(sentence);
      if (!contains(names, entry.name)) names.push_back(entry.name);
    }
  }
  Facts facts;
  for (const std::string& sentence : sentences)
    add(facts, "left out", format("{} ({})", sentence, joined(entries[sentence])));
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
