// What every format says of a report, as plain text that the format then escapes.
#pragma once

#include <string>
#include <vector>

#include "model/report.hpp"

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
/// The baseline and the shards, as far as the run had them.
Facts comparisons(const Report& report);
/// What was tested, where, and how.
Facts run_facts(const Report& report);

/// The findings, and then the former ones. Those that need attention come first.
std::vector<const Finding*> all_findings(const Report& report);
/// Such as "new", "still failing" or "known, accepted"; empty if there was nothing to compare with.
std::string standing(const Finding& finding);
/// Such as "sampler.sample: oracle/greedy".
std::string kind(const Finding& finding);
/// What follows a finding's summary.
Facts finding_facts(const Finding& finding);

/// What kept the run from being whole, or from passing without a finding.
Facts problems(const Report& report);
Facts notes(const Report& report);
/// For each entry point, what its contract or the device ruled out, and what no case reached.
Facts untested(const Report& report);

Cells entry_cells(const Report& report);
Cells shard_cells(const Report& report);

}  // namespace warpsift
