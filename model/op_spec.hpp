#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "model/contract.hpp"

namespace warpsift {

enum class Role { input, output, in_out };
constexpr auto names(Role) { return std::array{"input", "output", "in_out"}; }

/// One argument of an op, as `warpsift list` shows it.
struct ArgumentSpec {
  std::string_view name;
  Role role;
  bool optional;          ///< Passed only to an entry point whose contract lists it.
  std::string_view type;  ///< Such as "float32 [rows]".
  std::string_view meaning;
  bool may_be_scalar = false;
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
};

/// The rule whose values are those of `E`.
template <NamedEnum E>
RuleSpec rule_of(std::string_view name, E fallback, std::string_view meaning, bool probed = false) {
  const auto values = names(fallback);
  return {name, {values.begin(), values.end()}, name_of(fallback), meaning, probed};
}

/// Everything that a contract for an op may say.
struct OpSpec {
  std::string_view name;
  std::string_view summary;
  std::vector<ArgumentSpec> arguments;
  std::vector<DType> dtypes;
  std::vector<std::string_view> layouts;
  std::vector<std::string_view> sizes;
  std::vector<RuleSpec> rules;
  Contract defaults;  ///< For what a target leaves unsaid. Rules take their fallbacks.
};

/// The op's defaults, with every rule present.
Contract default_contract(const OpSpec& op);

/// Reads a contract over its present values, or writes it. Rules are keys beside the general ones.
void bind_contract(Field& field, const OpSpec& op, Contract& contract);

/// What the op can test and the contract rules out, a phrase each.
std::vector<std::string> untested(const OpSpec& op, const Contract& contract);

}  // namespace warpsift
