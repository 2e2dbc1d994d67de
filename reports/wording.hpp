// What every format says of a report, as plain text that the format then escapes.
#pragma once

#include <string>
#include <vector>

#include "model/run_verdict.hpp"
#include "reports/items.hpp"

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
/// What opens every format: the share of cases that was judged and where, what no case reached, the notes on
/// the whole run, and what a flag has waived.
Facts extent(const Report& report);
/// The baseline and the shards, as far as the run had them.
Facts comparisons(const Report& report);
/// What was tested, where, and how.
Facts run_facts(const Report& report);

/// Such as "new", "still failing" or "known, accepted"; empty if there was nothing to compare with.
std::string standing(const Finding& finding);
/// The item's entry points, such as "fast, slow".
std::string entries_of(const Item& item);
/// Such as "sampler.sample: oracle/greedy".
std::string kind(const Item& item);
/// What follows the summary of an item's first finding. `relative` picks the commands with relative paths.
Facts finding_facts(const Report& report, const Item& item, bool relative = false);

/// Such as "lost coverage" or "bad file".
std::string label_of(Cause cause);
/// The reasons why the run is not green, other than its findings.
Facts problems(const Report& report);
/// The notes on entry points.
Facts notes(const Report& report);
/// For each entry point, what its contract or the device ruled out, and what no case reached. Whatever has a
/// reason is in `left_out` instead.
Facts untested(const Report& report);
/// Each reason that the target gives, with what it leaves untested and the entry points that share it.
Facts left_out(const Report& report);

Cells entry_cells(const Report& report);
Cells shard_cells(const Report& report);

}  // namespace warpsift
