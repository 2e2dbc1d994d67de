#include "harness/probe/rules.hpp"

#include <algorithm>
#include <set>

#include "harness/supervisor/target/omissions.hpp"
#include "model/contract_changes.hpp"

namespace warpsift::probing {
namespace {

/// A rule matters only if the contract has one of `needs`. Each of those is an argument, or another rule's
/// value as RULE=VALUE.
struct Subject {
  std::string_view rule;
  std::vector<std::string_view> needs;
};

/// A rule that is missing from this table is tried on every entry point. A rule's name means the same in
/// every op.
const std::vector<Subject>& subjects() {
  static const std::vector<Subject> all{
      {"top_k_ties", {"top_k", "zero_temperature=greedy"}},
      {"top_k_off", {"top_k"}},
      {"top_k_range", {"top_k"}},
      {"top_k_with_top_p", {"top_k"}},
      {"top_k_with_top_p", {"top_p"}},
      {"zero_temperature", {"temperature"}},
      {"top_k_ranks", {"top_k", "zero_temperature=greedy"}},
      {"greedy", {"top_k", "zero_temperature=greedy", "greedy"}},
      {"signed_zeros", {"top_k", "top_p", "zero_temperature=greedy"}},
      {"top_p_edge", {"top_p"}},
      {"top_p_ties", {"top_p"}},
      {"top_p_mass", {"top_p"}},
      {"top_p_mass", {"probs"}},
      {"top_p_one", {"top_p"}},
      {"top_p_off", {"top_p"}},
      {"top_p_ranks", {"top_p"}},
      {"filter_order", {"top_p"}},
      {"filter_order", {"top_k", "min_p"}},
      {"settings_per", {"indices"}},
      {"accept_edge", {"accept_uniforms"}},
      {"empty_residual", {"accept_uniforms"}},
      {"draw_edge", {"draw_uniforms"}},
      {"padding", {"real_rows", "padding_requests=minus_one", "key", "latent"}},
      {"padding_rows", {"real_tokens"}},
      {"bucket_order", {"sorted_pairs", "sources", "positions", "permuted_hidden", "permuted_weights"}},
      {"sentinel_value", {"sentinel_ids=allowed"}},
      {"sentinel_rows", {"expert_ids"}},
      {"sentinel_rows", {"sentinel_ids=allowed"}},
      {"group_score", {"groups"}},
      {"shared_weight", {"shared_experts"}},
      {"masked_keys", {"bias"}},
      {"masked_keys", {"non_finite=masks", "non_finite=any"}},
      {"scaled_by", {"scale"}},
      {"nan_weights", {"non_finite=any"}},
      {"underflow_weights", {"renormalize", "renormalizes=always", "renormalizes=top_k_above_one"}},
      {"underflow_weights", {"sigmoid", "scoring=sigmoid", "bias"}},
      {"quotient",
       {"cache_dtype=any", "cache_dtype=float8", "cache_dtype=float8_e4m3fn", "cache_dtype=float8_e5m2"}},
      {"overflow",
       {"cache_dtype=any", "cache_dtype=float8", "cache_dtype=float8_e4m3fn", "cache_dtype=float8_e5m2"}}};
  return all;
}

int64_t implied_values(const RuleSpec& rule, std::string_view value, const Contract& contract) {
  return std::ranges::count_if(rule.values,
                               [&](std::string_view other) { return implies(rule, value, other, contract); });
}

}  // namespace

Contract with_rule(Contract contract, const RuleSpec& rule, std::string_view value) {
  contract.rules[std::string(rule.name)] = value;
  return contract;
}

bool implies(const RuleSpec& rule, std::string_view value, std::string_view other, const Contract& contract) {
  return covers(rule, value, with_rule(contract, rule, other));
}

Values weakest_first(const RuleSpec& rule, const Contract& contract) {
  Values values = rule.values;
  std::ranges::stable_sort(values, {}, [&](std::string_view v) { return implied_values(rule, v, contract); });
  return values;
}

Values weakest_values(const RuleSpec& rule, const Contract& contract) {
  Values values = rule.values;
  std::erase_if(values, [&](std::string_view value) { return implied_values(rule, value, contract) > 1; });
  std::ranges::stable_partition(values, [&](std::string_view value) {
    return implies(rule, contract.rule_text(rule.name), value, contract);
  });
  return values;
}

std::set<std::string> rules_on_inputs(const Op& op) {
  Contract contract = default_contract(op.spec);
  std::set<std::string> rules;
  const auto take = [&](const Contract& next) {
    if (contract_flaw(op, next)) return false;
    contract = next;
    return true;
  };
  const auto survey = [&] {
    for (const Omission& omission : omissions(op, contract)) {
      if (omission.kind == Omission::Kind::inputs) rules.insert(omission.key);
    }
  };
  for (const RuleSpec& rule : op.spec.rules)
    take(with_rule(contract, rule, weakest_values(rule, contract)[0]));
  survey();
  // Arguments can exclude each other, as probabilities exclude a temperature, so they are added in both
  // orders.
  const Contract weakest = contract;
  std::vector<ArgumentSpec> arguments = op.spec.arguments;
  for (int order = 0; order < 2; ++order) {
    for (const ArgumentSpec& argument : arguments) {
      if (!argument.optional || argument.role == Role::output || contract.takes(argument.name)) continue;
      Contract next = contract;
      next.arguments.emplace_back(argument.name);
      if (take(next)) survey();
    }
    contract = weakest;
    std::ranges::reverse(arguments);
  }
  return rules;
}

bool has_subject(const RuleSpec& rule, const Contract& contract) {
  const auto has = [&](std::string_view need) {
    const std::size_t equals = need.find('=');
    if (equals == std::string_view::npos) return contract.takes(need);
    const auto other = contract.rules.find(need.substr(0, equals));
    return other != contract.rules.end() && other->second == need.substr(equals + 1);
  };
  return std::ranges::all_of(subjects(), [&](const Subject& subject) {
    return subject.rule != rule.name || std::ranges::any_of(subject.needs, has);
  });
}

bool is_hidden(const RuleSpec& rule, const Contract& contract) {
  return !rule.shown_by.empty() && !contract.takes(rule.shown_by);
}

}  // namespace warpsift::probing
