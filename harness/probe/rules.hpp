// What `probe` needs to know of an op's rules.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "harness/op.hpp"

namespace warpsift::probing {

using Values = std::vector<std::string_view>;

/// The contract with another value for one rule.
Contract with_rule(Contract contract, const RuleSpec& rule, std::string_view value);

/// Whether `value` tests everything that `other` does, given the contract's other rules.
bool implies(const RuleSpec& rule, std::string_view value, std::string_view other, const Contract& contract);

/// The rule's values, each after all those that it implies.
Values weakest_first(const RuleSpec& rule, const Contract& contract);

/// The values that imply no other. Any that the contract's own value implies come first.
Values weakest_values(const RuleSpec& rule, const Contract& contract);

/// The rules that decide which inputs occur, with some choice of the op's arguments. It draws many cases.
std::set<std::string> rules_on_inputs(const Op& op);

/// False if the entry point lacks what the rule is about, so that every value passes. The contract
/// must be spelled out.
bool has_subject(const RuleSpec& rule, const Contract& contract);

/// Whether the entry point lacks the output that tells a rule's fitting values apart.
bool is_hidden(const RuleSpec& rule, const Contract& contract);

}  // namespace warpsift::probing
