// Compares two contracts of one op.
#pragma once

#include <string>
#include <vector>

#include "model/op_spec.hpp"

namespace warpsift {

/// Returns the contract with every implied key made explicit, and with the required arguments listed too.
Contract spelled_out(const OpSpec& op, Contract contract);

/// Whether setting the rule to `now` tests everything that its value in `before` tests.
bool covers(const RuleSpec& rule, std::string_view now, const Contract& before);

/// A phrase for each way in which `after` admits fewer inputs or promises less than `before`. The list is
/// empty if `after` is equal, wider or stricter. Each phrase reads after "the contract lost", as "vocab over
/// 256" does.
std::vector<std::string> lost_coverage(const OpSpec& op, const Contract& before, const Contract& after);

/// Returns `ours` with the rules and promises of `theirs`. The arguments and the accepted inputs stay those
/// of `ours`, so the same entry point can still be called.
Contract held_to(Contract ours, const Contract& theirs);

}  // namespace warpsift
