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

/// Values of a rule, from the one that is tested most to the one that is tested least. Each promises all that
/// the next one does, and admits all of its inputs.
struct Ranking {
  std::vector<std::string_view> values;
  /// If not empty, the ranking holds only while this other rule has one of `other_values`.
  std::string_view other_rule = "";
  std::vector<std::string_view> other_values = {};
};

/// A point on which correct kernels differ, and which a contract therefore settles.
struct RuleSpec {
  std::string_view name;
  std::vector<std::string_view> values;  ///< Where one value implies another, the stricter comes first.
  std::string_view fallback;
  std::string_view meaning;
  bool probed;  ///< `warpsift probe` finds it out by trying each value.
  /// An optional output without which cases can rule some values out, but not tell the others apart.
  std::string_view shown_by = "";
  /// Two values that share no ranking are alternatives: neither covers the other.
  std::vector<Ranking> rankings = {};

  /// The same rule with one more ranking.
  RuleSpec ranked(Ranking ranking) const;
  /// The same rule with all its values ranked in their order, or in the reverse order.
  RuleSpec strongest_first() const { return ranked({values}); }
  RuleSpec strongest_last() const { return ranked({{values.rbegin(), values.rend()}}); }
  /// The same rule with each other value ranked above `value`.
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
  /// If set, the key is refused only in the contracts of which this holds.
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
  Contract defaults;  ///< For what a target leaves unsaid. Rules take their fallbacks.
  std::vector<UncheckedKey> unchecked = {};
  /// Optional: writes out what some keys of a contract imply for others, so that two can be compared by key.
  /// It gets a contract whose `arguments` include all that are not optional.
  void (*spell_out)(Contract&) = nullptr;
};

/// The op's defaults, with every rule present.
Contract default_contract(const OpSpec& op);

/// Reads a contract over its present values, or writes it. Rules are keys beside the general ones.
void bind_contract(Field& field, const OpSpec& op, Contract& contract);

/// What the op can test and the contract rules out, a phrase each.
std::vector<std::string> untested(const OpSpec& op, const Contract& contract);

}  // namespace warpsift
