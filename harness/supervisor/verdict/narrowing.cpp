#include "harness/supervisor/verdict/narrowing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "generators/domains/schema.hpp"
#include "harness/run/cases.hpp"
#include "harness/supervisor/target/selected_ops.hpp"
#include "harness/supervisor/target/target_command.hpp"
#include "harness/supervisor/target/untested.hpp"
#include "model/contract_changes.hpp"
#include "model/json.hpp"
#include "reports/text.hpp"

namespace warpsift {
namespace {

/// Whether a target's name picks some of its entry points, as FILE.py:FUNCTION and LIBRARY:ENTRY do.
bool picks_entries(const std::string& target) {
  const std::string rest = with_changed_path(target, [](const std::filesystem::path&) { return ""; });
  return contains(rest, ':');
}

/// Whether the target should have every entry point of the baseline.
bool should_have_all(const std::string& target, const std::string& baseline) {
  // A bundled target is something to compare with, and is not an earlier version of the other side.
  if (kind_of_target(target) == TargetKind::bundled || kind_of_target(baseline) == TargetKind::bundled)
    return false;
  return !picks_entries(target) || picks_entries(baseline);
}

/// Why an entry point that the baseline can run has no partner. It is empty if the user left it out.
std::string why_missing(const Target& target, const Entry& theirs, const EntrySelection& selected_before) {
  if (!selects(selected_before, theirs)) return "";
  if (contains(target.deselected(), theirs.name))
    return "the settings file no longer selects this entry point";
  for (const DescribedEntry& described : target.described_entries()) {
    if (described.entry.name == theirs.name && !described.unavailable.empty())
      return "the baseline runs this entry point, and the change cannot: " + described.unavailable;
  }
  return should_have_all(target.name(), *target.options().compared_with)
             ? "the baseline has this entry point, and the change does not"
             : "";
}

/// What a changed schema no longer tests: cases of the baseline, or a comparison without a tolerance.
std::optional<std::string> lost_by_schema(const Target& baseline, std::size_t theirs, const Contract& after) {
  constexpr int64_t tried_cases = 200;
  const std::shared_ptr<const schema::Schema>& before = baseline.plan().entries[theirs].contract.schema;
  if (!before || *before->json == *after.schema->json) return std::nullopt;
  for (const schema::Argument& then : before->arguments) {
    const schema::Argument* const now = after.schema->find(then.name);
    if (now != nullptr &&
        ((then.exact && !now->exact) || (!then.given && now->given) || (then.padding && !now->padding)))
      return fmt::format("the definition of {} asks less of {}", before->name, then.name);
  }
  for (int64_t index = 0; index < tried_cases; ++index) {
    if (const auto reason = outside(case_at(baseline.plan(), {theirs, index}), after))
      return "it cannot run cases that the baseline runs: " + *reason;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> narrowings(const Comparison& comparison, const Report& now, const Report& then,
                                    const EntrySelection& selected_before) {
  const Target& target = comparison.target();
  const Target& baseline = comparison.baseline();
  std::vector<std::string> lost;
  if (target.plan().max_elements < baseline.plan().max_elements ||
      target.plan().min_elements > baseline.plan().min_elements) {
    lost.push_back(fmt::format("the settings file narrows the size budget from {}-{} to {}-{} elements",
                               baseline.plan().min_elements, baseline.plan().max_elements,
                               target.plan().min_elements, target.plan().max_elements));
  }
  for (std::size_t theirs = 0; theirs < baseline.plan().entries.size(); ++theirs) {
    const Entry& before = baseline.described(theirs).entry;
    const std::optional<std::size_t> ours = comparison.partner(baseline, theirs);
    const Entry& after = ours ? target.described(*ours).entry : before;
    const auto add = [&](const std::string& text) {
      lost.push_back(fmt::format("{}: {}", after.name, text));
    };
    if (!ours) {
      if (const std::string why = why_missing(target, before, selected_before); !why.empty()) add(why);
      continue;
    }

    if (const auto parts = lost_coverage(after.op->spec, before.contract, after.contract); !parts.empty())
      add(fmt::format("the contract lost {}", fmt::join(parts, "; ")));
    if (const auto reason = lost_by_schema(baseline, theirs, target.plan().entries[*ours].contract))
      add(*reason);
    for (const LeftOut& item : now.entries[*ours].left_out) {
      // A gate that ended early has not seen all that the baseline refuses.
      if (!now.fail_fast && is_refused(item) && !contains(then.entries[theirs].untested, item.untested))
        add(fmt::format("it refuses {}, which the baseline runs", item.untested));
    }
    if (target.cases_for(*ours) < baseline.cases_for(theirs)) {
      add(fmt::format("it runs {}, where the baseline runs {}", counted(target.cases_for(*ours), "case"),
                      with_commas(baseline.cases_for(theirs))));
    }
    for (const auto& [outcome, reason] : comparison.skips(*ours)) {
      add(fmt::format("it {} cases that the baseline runs: {}",
                      outcome == Outcome::declined ? "declines" : "cannot run", reason));
    }
  }
  return lost;
}

}  // namespace warpsift
