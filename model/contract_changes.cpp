#include "model/contract_changes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace warpsift {
namespace {

using Phrases = std::vector<std::string>;

Phrases dtype_names(const std::vector<DType>& dtypes) {
  Phrases names;
  for (const DType dtype : dtypes) names.emplace_back(name_of(dtype));
  return names;
}

/// The names of `from` that `other` lacks, once each.
Phrases without(const Phrases& from, const Phrases& other) {
  Phrases rest;
  for (const std::string& name : from) {
    if (!contains(other, name) && !contains(rest, name)) rest.push_back(name);
  }
  return rest;
}

void compare_lists(const Contract& before, const Contract& after, Phrases& lost) {
  const auto add = [&](std::string_view key, const Phrases& names) {
    if (!names.empty()) lost.push_back(fmt::format("{}: {}", key, fmt::join(names, ", ")));
  };
  // How an argument is passed matters only if both contracts have it.
  const auto of_both = [&](Phrases names) {
    std::erase_if(names, [&](const std::string& name) { return !before.takes(name) || !after.takes(name); });
    return names;
  };
  add("arguments", without(before.arguments, after.arguments));
  add("omissible", of_both(without(before.omissible, after.omissible)));
  for (const std::string& name : of_both(without(after.scalars, before.scalars)))
    lost.push_back(fmt::format("{} as a tensor (now in scalars)", name));
  add("dtypes", without(dtype_names(before.dtypes), dtype_names(after.dtypes)));
  add("index_dtypes", without(dtype_names(before.index_dtypes), dtype_names(after.index_dtypes)));
  add("layouts", without(before.layouts, after.layouts));
  for (const std::string& name : of_both(without(after.contiguous, before.contiguous)))
    lost.push_back(fmt::format("the layouts of {} (now in contiguous)", name));
}

/// Sizes under `least` do not count, since no case has them.
void compare_limit(std::string_view size, int64_t least, const Limit& before, const Limit& after,
                   Phrases& lost) {
  if (!before.values.empty()) {
    std::vector<int64_t> gone = before.values;
    std::erase_if(gone, [&](int64_t value) { return value < least || after.allows(value); });
    if (!gone.empty()) lost.push_back(fmt::format("{} = {}", size, fmt::join(gone, ", ")));
    return;
  }
  const int64_t step = before.multiple_of;
  const int64_t first = (std::max(before.min, least) + step - 1) / step * step;
  const int64_t last = before.max / step * step;
  if (first > last) return;
  if (!after.values.empty()) {
    int64_t value = first;
    while (value <= last && after.allows(value)) value += step;
    if (value <= last) lost.push_back(fmt::format("{} other than {}", size, fmt::join(after.values, ", ")));
    return;
  }
  if (first < after.min) lost.push_back(fmt::format("{} under {}", size, after.min));
  if (last > after.max) lost.push_back(fmt::format("{} over {}", size, after.max));
  if ((first == last ? first : step) % after.multiple_of != 0)
    lost.push_back(fmt::format("{} not a multiple of {}", size, after.multiple_of));
}

void compare_sizes(const OpSpec& op, const Contract& before, const Contract& after, Phrases& lost) {
  for (const auto& [size, limit] : after.limits)
    compare_limit(size, size == op.height ? 0 : 1, before.limit(size), limit, lost);
  for (const std::string& size : without(after.recompiles_on, before.recompiles_on)) {
    // Listed values are all drawn, whether or not they recompile.
    const Limit& limit = after.limit(size);
    if (limit.values.empty() && limit.min < limit.max)
      lost.push_back(fmt::format("most values of {} (now in recompiles_on)", size));
  }
}

void compare_promises(const Contract& before, const Contract& after, Phrases& lost) {
  if (before.workspace == Workspace::garbage && after.workspace == Workspace::zeroed)
    lost.emplace_back("workspace=garbage (now zeroed)");
  if (!before.in_place && after.in_place)
    lost.emplace_back("the promise to leave its input alone (now in_place)");
  for (const auto& [key, promise] : {std::pair{"capturable", &Contract::capturable},
                                     {"repeatable", &Contract::repeatable},
                                     {"batch_invariant", &Contract::batch_invariant}}) {
    if (before.*promise && !(after.*promise)) lost.push_back(fmt::format("the promise {}", key));
  }
}

}  // namespace

Contract spelled_out(const OpSpec& op, Contract contract) {
  std::erase(contract.arguments, "workspace");
  for (const ArgumentSpec& argument : op.arguments) {
    if (!argument.optional) contract.arguments.emplace_back(argument.name);
  }
  if (op.spell_out != nullptr) op.spell_out(contract);
  return contract;
}

bool covers(const RuleSpec& rule, std::string_view now, const Contract& before) {
  const std::string_view then = before.rule_text(rule.name);
  return now == then || std::ranges::any_of(rule.rankings, [&](const Ranking& ranking) {
           const bool holds = ranking.other_rule.empty() ||
                              contains(ranking.other_values, before.rule_text(ranking.other_rule));
           const auto stronger = std::ranges::find(ranking.values, now);
           return holds && std::find(stronger, ranking.values.end(), then) != ranking.values.end();
         });
}

std::vector<std::string> lost_coverage(const OpSpec& op, const Contract& before, const Contract& after) {
  const Contract then = spelled_out(op, before);
  const Contract now = spelled_out(op, after);
  Phrases lost;
  compare_lists(then, now, lost);
  compare_sizes(op, then, now, lost);
  compare_promises(then, now, lost);
  for (const RuleSpec& rule : op.rules) {
    const std::string& value = now.rule_text(rule.name);
    // A changed schema may have brought the rule with it.
    if (then.rules.contains(rule.name) && !covers(rule, value, then))
      lost.push_back(fmt::format("{}={} (now {})", rule.name, then.rule_text(rule.name), value));
  }
  return lost;
}

Contract held_to(Contract ours, const Contract& theirs) {
  for (auto& [rule, value] : ours.rules) {
    if (theirs.rules.contains(rule)) value = theirs.rule_text(rule);
  }
  ours.in_place &= theirs.in_place;
  ours.repeatable = theirs.repeatable;
  ours.batch_invariant = theirs.batch_invariant;
  if (ours.workspace != Workspace::none && theirs.workspace != Workspace::none)
    ours.workspace = theirs.workspace;
  return ours;
}

}  // namespace warpsift
