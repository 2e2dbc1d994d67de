#pragma once

#include <optional>
#include <vector>

#include "generators/domains/domain.hpp"

namespace warpsift::schema {

/// The most elements in one tensor of a case.
inline constexpr int64_t most_tensor_elements = int64_t{1} << 26;

/// Whether a case passes the argument.
bool is_passed(const Schema& schema, const Recipe& recipe, const Argument& argument);

/// What the sizes of a case with these arguments must obey. The contract may be null.
std::vector<Requirement> requirements_of(const Schema& schema, const Recipe& recipe,
                                         const Contract* contract);

/// The sizes and the values that a recipe stands for. The schema and the recipe must outlive it.
class Expansion {
 public:
  Expansion(const Schema& schema, const Recipe& recipe);

  const Schema& schema() const { return schema_; }
  const Recipe& recipe() const { return recipe_; }
  const Sizes& sizes() const { return sizes_; }
  /// The same without the padding rows.
  const Sizes& real_sizes() const { return real_sizes_; }
  bool has_padding() const { return sizes_ != real_sizes_; }

  /// The arguments that the case passes, in order.
  const std::vector<const Argument*>& arguments() const { return arguments_; }
  bool passes(std::size_t argument) const;
  /// Whether the case uses a size. It does not if the size occurs only in the shapes of arguments that the
  /// case leaves out.
  bool uses(std::size_t size) const;
  Operand operand(const Argument& argument) const;

  /// The values of an input, with plain ones in the padding. They are made on first use.
  const Values& values(std::size_t argument) const;
  /// The values of an input as the target gets them, with the recipe's garbage in the padding.
  Values values_with_garbage(const Argument& argument) const;

  /// Whether the case may have padding rows: either an argument marks them, or no result depends on them.
  bool may_be_padded() const;
  /// Why the sizes are invalid, if they are. No other method may then be called.
  std::optional<std::string> flaw_in_sizes(const Contract* contract = nullptr) const;
  /// Throws unless the schema allows the recipe. `field` is the place of the recipe in its file.
  void validate(const Field& field) const;

 private:
  void validate(const Field& field, const Argument& argument) const;

  const Schema& schema_;
  const Recipe& recipe_;
  Sizes sizes_;
  Sizes real_sizes_;
  std::vector<const Argument*> arguments_;
  mutable std::vector<std::optional<Values>> values_;
};

/// The nearest value of a floating-point dtype. The float8 dtypes saturate, and the others overflow.
double nearest(DType dtype, double value);
/// The largest finite value of a floating-point dtype.
double largest_of(DType dtype);

}  // namespace warpsift::schema
