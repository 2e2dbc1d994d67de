// The wording that all formats of a report share, as plain text that each format then escapes.
#pragma once

#include <string>
#include <vector>

#include "model/run_verdict.hpp"
#include "reports/finding_groups.hpp"

namespace warpsift {

/// A labelled value.
struct Fact {
  std::string label;
  std::string text;
};
using Facts = std::vector<Fact>;

/// "label: text", a line each.
std::string lines_of(const Facts& facts);

/// A table's cells. The first row heads the columns.
using Cells = std::vector<std::vector<std::string>>;

/// The verdict, such as "No findings" or "3 findings (1 new, 2 known); 1 fixed".
std::string headline(const Report& report);

/// Such as "vllm 0.35.0 on cuda (NVIDIA H100)".
std::string subject(const Report& report);
/// Where a target was loaded from, and its commit; empty if it did not say.
std::string origin(const TargetInfo& info);
/// The facts that open every format: the device, the share of cases that was judged, what no case reached,
/// the notes on the whole run, and what a flag has waived.
Facts scope_facts(const Report& report);
/// The baseline and the shards, as far as the run had them.
Facts comparisons(const Report& report);
/// What was tested, where, and how.
Facts run_facts(const Report& report);

/// Such as "new", "still failing" or "known, accepted"; empty if there was nothing to compare with.
std::string status_text(const Finding& finding);
/// The group's entry points, such as "fast, slow".
std::string entries_of(const FindingGroup& group);
/// Such as "sampler.sample: oracle/greedy".
std::string kind(const FindingGroup& group);
/// What follows the summary of a group's first finding. `relative` picks the commands with relative paths.
Facts finding_facts(const Report& report, const FindingGroup& group, bool relative = false);

/// Such as "lost coverage" or "bad file".
std::string label_of(Cause cause);
/// The reasons why the run is not green, other than its findings.
Facts problems(const Report& report);
/// The notes on entry points.
Facts notes(const Report& report);
/// For each entry point, what its contract or the device ruled out, and what no case reached. Whatever has a
/// reason is in `left_out` instead.
Facts untested(const Report& report);
/// Each reason for leaving something untested, with what it leaves out and the entry points that share it.
Facts left_out(const Report& report);

Cells entry_cells(const Report& report);
Cells shard_cells(const Report& report);

}  // namespace warpsift
