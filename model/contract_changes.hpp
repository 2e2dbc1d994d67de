// Compares two contracts of one op.
#pragma once

#include <string>
#include <vector>

#include "model/op_spec.hpp"

namespace warpsift {

/// The contract with all that its keys imply written out, and with the arguments that are not optional.
Contract spelled_out(const OpSpec& op, Contract contract);

/// Whether the rule's value `now` tests all that its value in `before` does.
bool covers(const RuleSpec& rule, std::string_view now, const Contract& before);

/// A phrase for each way in which `after` admits fewer inputs or promises less than `before`. The list is
/// empty if `after` is equal, wider or stricter. Each phrase reads after "the contract lost", as "vocab over
/// 256" does.
std::vector<std::string> lost_coverage(const OpSpec& op, const Contract& before, const Contract& after);

/// The contract `ours` with the rules and promises of `theirs`. It keeps the arguments and the inputs that it
/// takes, so the same entry point can still be called.
Contract held_to(Contract ours, const Contract& theirs);

}  // namespace warpsift
