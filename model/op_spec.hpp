#pragma once

#include <string_view>
#include <vector>

#include "model/contract.hpp"
#include "model/names.hpp"

namespace warpsift {

BOOST_DEFINE_ENUM_CLASS(Role, input, output, in_out);

/// One argument of an op, as `warpsift list` shows it.
struct ArgumentSpec {
  std::string_view name;
  Role role;
  bool optional;     ///< Passed only to an entry point whose contract lists it.
  std::string type;  ///< Such as "float32 [rows]".
  std::string_view meaning;
  bool may_be_scalar = false;
};

/// Values of a rule from the strongest to the weakest. Each value promises all that the next one does and
/// admits all of its inputs, so it tests more.
struct Ranking {
  std::vector<std::string_view> values;
  /// If not empty, the ranking holds only while this other rule has one of `other_values`.
  std::string_view other_rule = "";
  std::vector<std::string_view> other_values = {};
};

/// A contract key for one point on which correct kernels differ.
struct RuleSpec {
  std::string_view name;
  std::vector<std::string_view> values;  ///< Where one value implies another, the stricter comes first.
  std::string_view fallback;
  std::string_view meaning;
  bool probed;  ///< `warpsift probe` finds the right value by trying each one.
  /// Names an optional output that probing needs. Without it, cases can rule out some values but cannot tell
  /// the others apart.
  std::string_view shown_by = "";
  /// Two values that share no ranking are alternatives: neither covers the other.
  std::vector<Ranking> rankings = {};

  /// Returns the rule with one more ranking.
  RuleSpec ranked(Ranking ranking) const;
  /// These return the rule with all its values ranked in their listed order, or in reverse.
  RuleSpec strongest_first() const { return ranked({values}); }
  RuleSpec strongest_last() const { return ranked({{values.rbegin(), values.rend()}}); }
  /// Returns the rule with every other value ranked above `value`.
  RuleSpec weakest(std::string_view value) const;
};

/// The rule whose values are those of `E`.
template <NamedEnum E>
RuleSpec rule_of(std::string_view name, E fallback, std::string_view meaning, bool probed = false) {
  return {name, {enum_names<E>.begin(), enum_names<E>.end()}, name_of(fallback), meaning, probed};
}

/// A general key of a contract that an op cannot check. Any value but its default is refused.
struct UncheckedKey {
  std::string_view key;
  std::string_view cause;
  /// If this is set, the key is refused only in contracts for which it returns true.
  bool (*applies)(const Contract&) = nullptr;
};

/// Everything that a contract for an op may say.
struct OpSpec {
  std::string_view name;
  std::string_view summary;
  std::vector<ArgumentSpec> arguments;
  std::vector<DType> dtypes;
  std::vector<std::string_view> layouts;
  std::vector<std::string_view> sizes;
  std::string_view height;  ///< The size that counts the rows of a batch. No other can be 0.
  std::vector<RuleSpec> rules;
  /// The values of the keys that a target leaves out. Rules default to their fallbacks.
  Contract defaults;
  std::vector<UncheckedKey> unchecked = {};
  /// Optional. Makes explicit what some keys of a contract imply for others, so that two contracts can be
  /// compared key by key. The contract that it gets lists the required arguments too.
  void (*spell_out)(Contract&) = nullptr;
};

/// The op's defaults, with every rule present.
Contract default_contract(const OpSpec& op);

/// Reads or writes a contract. A key that the document lacks keeps its present value. Rules appear beside the
/// general keys, in the same object.
void bind_contract(Field& field, const OpSpec& op, Contract& contract);

}  // namespace warpsift
