// The contracts that `probe` tries when the declared one fails.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/supervisor/target/omissions.hpp"

namespace warpsift::probing {

/// An edit that makes a contract wider or stricter.
struct Change {
  std::string key;      ///< The key under which `left_out` would list it.
  std::string setting;  ///< Such as "the layout far" or "top_k_ties=any_k".
  std::function<void(Contract&)> apply;
  const RuleSpec* rule = nullptr;  ///< The rule whose value it sets, if any.

  Contract applied_to(Contract contract) const;
};

Change change_of(const Omission& omission);
Change change_of(const RuleSpec& rule, std::string_view value);

/// Whether the contract already tests everything that it would test after the change.
bool has_already(const OpSpec& op, const Contract& contract, const Change& change);

/// Contracts with the plainest inputs and the weakest promises. They differ in the keys that have no weakest
/// value, such as the dtype or the meaning of an output. Those nearest to the declared contract come first.
std::vector<Contract> lenient_contracts(const Op& op, const Contract& declared);

/// The changes that lead from a lenient contract back to the declared one.
std::vector<Change> changes_back(const Op& op, const Contract& lenient, const Contract& declared);

/// Variants of a contract under which a kernel may be right on inputs that a change has just admitted. Each
/// has another value of an unranked rule, or does its arithmetic in the input's dtype.
std::vector<Contract> variants_for(const Op& op, const Contract& contract, const Change& change,
                                   const Contract& declared);

}  // namespace warpsift::probing
