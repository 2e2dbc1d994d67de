#include "harness/supervisor/narrowing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/supervisor/target_command.hpp"
#include "model/contract_changes.hpp"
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
  // A bundled target is a reference to compare with, and no earlier version of anything.
  if (kind_of_target(target) == TargetKind::bundled || kind_of_target(baseline) == TargetKind::bundled)
    return false;
  return !picks_entries(target) || picks_entries(baseline);
}

/// Why an entry point that the baseline can run has no partner. It is empty if the user left it out.
std::string why_missing(const Session& target, const Entry& theirs) {
  const Settings& settings = target.settings();
  const Settings& before = settings.of_baseline ? *settings.of_baseline : settings;
  if (!contains(selected_ops(before.ops), theirs.op) ||
      (!before.entries.empty() && !contains(before.entries, theirs.name))) {
    return "";
  }
  if (contains(target.deselected(), theirs.name))
    return "the settings file no longer selects this entry point";
  for (const Offer& offer : target.offers()) {
    if (offer.entry.name == theirs.name && !offer.unavailable.empty())
      return "the baseline runs this entry point, and the change cannot: " + offer.unavailable;
  }
  return should_have_all(settings.target, *settings.baseline)
             ? "the baseline has this entry point, and the change does not"
             : "";
}

}  // namespace

std::vector<std::string> narrowings(const Session& target, const Session& baseline,
                                    const Comparison& comparison) {
  std::vector<std::string> lost;
  if (target.plan().max_elements < baseline.plan().max_elements ||
      target.plan().min_elements > baseline.plan().min_elements) {
    lost.push_back(fmt::format("the settings file narrows the size budget from {}-{} to {}-{} elements",
                               baseline.plan().min_elements, baseline.plan().max_elements,
                               target.plan().min_elements, target.plan().max_elements));
  }
  for (std::size_t theirs = 0; theirs < baseline.plan().entries.size(); ++theirs) {
    const Entry& before = baseline.offer(theirs).entry;
    const std::optional<std::size_t> ours = comparison.partner(baseline, theirs);
    const Entry& after = ours ? target.offer(*ours).entry : before;
    const auto add = [&](const std::string& text) {
      lost.push_back(fmt::format("{}: {}", after.name, text));
    };
    if (!ours) {
      if (const std::string why = why_missing(target, before); !why.empty()) add(why);
      continue;
    }

    if (const auto parts = lost_coverage(after.op->spec, before.contract, after.contract); !parts.empty())
      add(fmt::format("the contract lost {}", fmt::join(parts, "; ")));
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
