#include "harness/supervisor/target/untested.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/supervisor/target/omissions.hpp"
#include "model/contract_changes.hpp"

namespace warpsift {
namespace {

constexpr std::string_view refusal_start = "the target refuses this without having declared it: ";

/// Whether the contract fully includes what `key` names, given that no omission has that key. The target's
/// reason for leaving it out is then obsolete, as happens when `--contract` widens the declared contract.
bool is_declared_in_full(const Entry& entry, const std::string& key) {
  const OpSpec& op = entry.op->spec;
  const auto rule = std::ranges::find(op.rules, key, &RuleSpec::name);
  if (rule != op.rules.end()) {
    return !rule->rankings.empty() && std::ranges::none_of(rule->values, [&](std::string_view value) {
      return value != entry.contract.rule_text(key) && covers(*rule, value, entry.contract);
    });
  }
  constexpr std::array general{"empty_batch", "in_place", "capturable", "repeatable", "batch_invariant"};
  return contains(general, key) || contains(op.layouts, key) || value_named<DType>(key).has_value();
}

}  // namespace

void list_untested(const DescribedEntry& described, const DeviceInfo& device, EntryReport& report) {
  const Entry& entry = described.entry;
  const std::vector<Omission> all = omissions(*entry.op, entry.contract, described.unguarded);
  std::vector<std::string> arguments;
  for (const Omission& omission : all) {
    const bool is_argument = omission.kind == Omission::Kind::argument;
    // A layout or a size may have an argument's name, and the reason is then for the layout or the size.
    const bool shadowed = is_argument && std::ranges::count(all, omission.key, &Omission::key) > 1;
    const auto reason = shadowed ? described.left_out.end() : described.left_out.find(omission.key);
    if (reason != described.left_out.end()) {
      report.untested.push_back(omission.phrase);
      report.left_out.push_back({omission.key, omission.phrase, reason->second});
    } else if (is_argument) {
      arguments.push_back(omission.key);
    } else if (omission.is_listed()) {
      report.untested.push_back(omission.phrase);
    }
  }
  if (!arguments.empty())
    report.untested.insert(report.untested.begin(), fmt::format("arguments: {}", fmt::join(arguments, ", ")));

  for (const auto& [key, reason] : described.left_out) {
    if (std::ranges::count(all, key, &Omission::key) > 0 || is_declared_in_full(entry, key)) continue;
    report.untested.push_back("other values of " + key);
    report.left_out.push_back({key, report.untested.back(), reason});
  }
  if (entry.contract.capturable && !device.graphs)
    report.untested.emplace_back("CUDA graph capture and replay");
  if (!described.unguarded.empty()) {
    report.untested.push_back(fmt::format("writes around {}, which the target allocates itself",
                                          fmt::join(described.unguarded, ", ")));
  }
}

void list_refused(const Verdict& verdict, EntryReport& report) {
  const std::string_view error = std::string_view(verdict.reason).substr(verdict.reason.find(": ") + 1);
  for (const std::string& key : verdict.refused) {
    const std::string phrase = key == "empty_batch"     ? "an empty batch"
                               : key.starts_with("int") ? key + " indices"
                                                        : "the layout " + key;
    if (contains(report.untested, phrase)) continue;
    report.untested.push_back(phrase);
    report.left_out.push_back(
        {key, phrase, fmt::format("{}{}", refusal_start, error.substr(error.starts_with(' ') ? 1 : 0))});
  }
}

void list_far_without_room(const Verdict& verdict, EntryReport& report) {
  const std::string phrase = "some or all far cases";
  if (contains(report.untested, phrase)) return;
  report.untested.push_back(phrase);
  report.left_out.push_back({"far", phrase, verdict.reason});
}

bool is_refused(const LeftOut& item) { return item.reason.starts_with(refusal_start); }

}  // namespace warpsift
