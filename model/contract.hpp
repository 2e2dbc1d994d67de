#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "model/dtype.hpp"
#include "model/field.hpp"
#include "model/names.hpp"

namespace warpsift {

namespace schema {
struct Schema;
}

/// The values that one size may take.
struct Limit {
  static constexpr int64_t none = int64_t{1} << 52;

  int64_t min = 0;
  int64_t max = none;
  int64_t multiple_of = 1;
  std::vector<int64_t> values;  ///< If this is not empty, no other value is allowed.

  bool allows(int64_t size) const;
  void fields(Field& field);
};

/// What an entry point's scratch tensor holds when the call begins.
BOOST_DEFINE_ENUM_CLASS(Workspace, none, garbage, zeroed);

/// The inputs that an entry point accepts and the behaviour that it promises. Generators draw only cases
/// inside the contract, and results are judged by its rules.
struct Contract {
  /// The optional arguments that the entry point takes. Each is passed on every call unless it is
  /// `omissible`.
  std::vector<std::string> arguments;
  /// Optional arguments that are left out when a case does not use them.
  std::vector<std::string> omissible;
  std::vector<std::string> scalars;  ///< Arguments that it takes as one host number, not as a tensor.
  std::vector<DType> dtypes{DType::float32};
  std::vector<DType> index_dtypes{DType::int32};
  std::vector<std::string> layouts;
  std::map<std::string, Limit> limits;     ///< By size name; "elements" bounds each tensor of a case.
  std::vector<std::string> recompiles_on;  ///< Sizes of which each new value costs a compilation.
  Workspace workspace = Workspace::none;
  bool in_place = false;         ///< It may change its main input.
  bool capturable = false;       ///< It can be captured in a CUDA graph.
  bool repeatable = false;       ///< Equal inputs give equal bits.
  bool batch_invariant = false;  ///< A row's bits do not depend on its neighbours or its position.
  std::map<std::string, std::string, std::less<>> rules;  ///< The op's own rules; every one is present.

  // These are for an op that a schema defines.
  std::shared_ptr<const schema::Schema> schema;
  std::vector<std::string> contiguous;  ///< Arguments that get no strides and no offset.
  /// The layouts, index dtypes and "empty_batch" that are tested although the target never declared them.
  /// It may refuse those with an error.
  std::vector<std::string> may_refuse;

  bool takes(std::string_view argument) const { return contains(arguments, argument); }
  bool takes_scalar(std::string_view argument) const { return contains(scalars, argument); }
  /// Whether a call has the optional `argument`, given whether the case uses it.
  bool passes(std::string_view argument, bool used) const {
    return takes(argument) && (used || !contains(omissible, argument));
  }
  const Limit& limit(std::string_view size) const;

  /// The value of a rule that was declared with `rule_of<E>`.
  template <NamedEnum E>
  E rule(std::string_view name) const {
    return value_named<E>(rule_text(name)).value();
  }
  const std::string& rule_text(std::string_view name) const;
};

/// The dtype that a shrunk case should have, which therefore is no trait: float32 or int32 if the list has
/// it, and otherwise the first.
DType plainest_dtype(const std::vector<DType>& allowed);

}  // namespace warpsift
