#include "harness/probe/candidates.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "harness/probe/rules.hpp"
#include "model/contract_changes.hpp"

namespace warpsift::probing {
namespace {

constexpr std::size_t most_lenient_contracts = 64;

using Edit = std::function<void(Contract&)>;
/// Edits that exclude each other.
using Alternatives = std::vector<Edit>;

/// Cuts a list of the contract down to its first item, and returns the edits that replace that item with each
/// other one of `all`.
template <class Item, class All>
Alternatives keep_first(Contract& contract, std::vector<Item> Contract::*list, const All& all) {
  (contract.*list).resize(1);
  Alternatives others;
  for (const auto& item : all) {
    if (item != (contract.*list)[0])
      others.emplace_back([list, item](Contract& c) { c.*list = {Item(item)}; });
  }
  return others;
}

/// Gives the rule its weakest value, and returns the edits that set each other value that is no stronger.
Alternatives weaken(const Op& op, const RuleSpec& rule, Contract& contract) {
  Values values = weakest_values(rule, contract);
  const Contract weaker = with_rule(contract, rule, values[0]);
  if (contract_flaw(op, weaker)) {
    values = rule.values;
  } else {
    contract = weaker;
  }
  Alternatives others;
  if (!has_subject(rule, spelled_out(op.spec, contract))) return others;
  for (const std::string_view value : values) {
    if (value != contract.rule_text(rule.name)) others.push_back(change_of(rule, value).apply);
  }
  return others;
}

void exclude_empty_batch(const OpSpec& op, Contract& contract) {
  if (!op.defaults.limits.contains(std::string(op.height))) return;
  Limit& limit = contract.limits[std::string(op.height)];
  limit.min = std::max<int64_t>(limit.min, 1);
  std::erase(limit.values, 0);
}

}  // namespace

Contract Change::applied_to(Contract contract) const {
  apply(contract);
  return contract;
}

Change change_of(const Omission& omission) { return {omission.key, omission.phrase, omission.include}; }

Change change_of(const RuleSpec& rule, std::string_view value) {
  return {std::string(rule.name), fmt::format("{}={}", rule.name, value),
          [&rule, value = std::string(value)](Contract& c) { c.rules[std::string(rule.name)] = value; },
          &rule};
}

bool has_already(const OpSpec& op, const Contract& contract, const Change& change) {
  return lost_coverage(op, change.applied_to(contract), contract).empty();
}

std::vector<Contract> lenient_contracts(const Op& op, const Contract& declared) {
  const OpSpec& spec = op.spec;
  Contract plainest = declared;
  plainest.capturable = plainest.repeatable = plainest.batch_invariant = false;
  plainest.in_place =
      std::ranges::none_of(spec.unchecked, [](const auto& each) { return each.key == "in_place"; });
  if (plainest.workspace == Workspace::garbage) plainest.workspace = Workspace::zeroed;
  exclude_empty_batch(spec, plainest);

  std::vector<Alternatives> choices;
  for (const RuleSpec& rule : spec.rules) choices.push_back(weaken(op, rule, plainest));
  choices.push_back(keep_first(plainest, &Contract::dtypes, spec.dtypes));
  Alternatives widths = keep_first(plainest, &Contract::index_dtypes, std::array{DType::int32, DType::int64});
  for (const Omission& omission : omissions(op, plainest)) {
    if (omission.key.starts_with("int") && omission.kind == Omission::Kind::dtype && omission.applies)
      choices.push_back(widths);
  }
  // If an op has a default layout, the contract needs at least one, and the other layouts may be alternatives
  // to it.
  if (spec.defaults.layouts.empty()) {
    plainest.layouts.clear();
  } else {
    choices.push_back(keep_first(plainest, &Contract::layouts, spec.layouts));
  }

  // Breadth first: each contract is extended only by the choices after the last one that it changed.
  std::vector<std::pair<Contract, std::size_t>> queue{{plainest, 0}};
  std::vector<Contract> contracts;
  for (std::size_t next = 0; next < queue.size() && contracts.size() < most_lenient_contracts; ++next) {
    const Contract contract = queue[next].first;
    if (!contract_flaw(op, contract)) contracts.push_back(contract);
    for (std::size_t i = queue[next].second; i < choices.size(); ++i) {
      for (const Edit& edit : choices[i]) edit(queue.emplace_back(contract, i + 1).first);
    }
  }
  return contracts;
}

std::vector<Change> changes_back(const Op& op, const Contract& lenient, const Contract& declared) {
  std::vector<Change> changes;
  std::vector<Change> promises;
  for (const Omission& omission : omissions(op, lenient)) {
    const bool is_rule = omission.kind == Omission::Kind::inputs && omission.key != "empty_batch";
    if (is_rule || !omission.include || !has_already(op.spec, declared, change_of(omission))) continue;
    (omission.kind < Omission::Kind::allowance ? changes : promises).push_back(change_of(omission));
  }
  for (const RuleSpec& rule : op.spec.rules) {
    const std::string& value = declared.rule_text(rule.name);
    // A rule without rankings differs here only if no contract with its declared value fits, so it is not
    // changed back.
    if (value != lenient.rule_text(rule.name) && !rule.rankings.empty() && rule.name != "empty_batch")
      changes.push_back(change_of(rule, value));
  }
  changes.insert(changes.end(), promises.begin(), promises.end());
  return changes;
}

std::vector<Contract> variants_for(const Op& op, const Contract& contract, const Change& change,
                                   const Contract& declared) {
  std::vector<Contract> variants;
  const Contract full = spelled_out(op.spec, contract);
  Contract narrow_arithmetic = contract;
  for (const RuleSpec& rule : op.spec.rules) {
    if (!rule.rankings.empty() && weakest_values(rule, contract) == Values{"input"})
      narrow_arithmetic = with_rule(narrow_arithmetic, rule, "input");
    if (!rule.rankings.empty() || !has_subject(rule, full)) continue;
    for (const std::string_view value : rule.values) {
      if (value != contract.rule_text(rule.name)) variants.push_back(with_rule(contract, rule, value));
    }
  }
  // In float32, arithmetic in the input's dtype gives up nothing.
  if (value_named<DType>(change.key) && narrow_arithmetic.rules != contract.rules &&
      (declared.dtypes == std::vector{DType::float32} || has_already(op.spec, declared, change))) {
    variants.push_back(narrow_arithmetic);
  }
  std::erase_if(variants, [&](const Contract& variant) { return contract_flaw(op, variant).has_value(); });
  return variants;
}

}  // namespace warpsift::probing
