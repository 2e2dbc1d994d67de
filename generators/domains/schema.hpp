// An op as data: named sizes, and arguments whose values come from domains. docs/reference/schemas.md gives
// its JSON.
#pragma once

#include <warpsift/target.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "generators/domains/expression.hpp"
#include "model/op_spec.hpp"
#include "model/tensor.hpp"

namespace warpsift::schema {

class Domain;

struct Size {
  Limit limit;  ///< Bounds that depend on other sizes are among the schema's requirements.
  bool has_max = false;
  /// The schema does not rule out 0. Unless it sets `min` to 0, only the batch size can be 0.
  bool allows_zero = false;
  std::vector<int64_t> typical;
};

/// The kind of value that an argument holds.
enum class ArgumentKind { floats, integers, host_number, host_integer };

struct Argument {
  std::size_t index = 0;  ///< Its position among the op's arguments.
  std::string name;
  uint64_t stream = 0;  ///< A hash of its name, so that arguments with one seed get different values.
  std::string meaning;
  Role role = Role::input;
  ArgumentKind kind = ArgumentKind::floats;
  std::vector<Expression> shape;
  std::optional<DType> dtype;  ///< If the schema fixes it.
  std::shared_ptr<const Domain> domain;

  bool optional = false;
  /// An optional argument is passed exactly when the argument of this index is. Usually that is its own
  /// index.
  std::size_t leader = 0;
  /// Two sizes that are equal in a case which leaves the argument out.
  std::optional<std::pair<std::size_t, std::size_t>> otherwise_equal;

  bool contiguous = false;
  /// The index of the argument whose strides it shares. Usually that is its own index.
  std::size_t layout_leader = 0;

  bool exact = false;             ///< It is compared without a tolerance.
  bool given = false;             ///< Several answers are right, so the reference is shown the target's.
  std::optional<double> padding;  ///< What the padding rows of an output must hold.

  bool is_tensor() const { return kind == ArgumentKind::floats || kind == ArgumentKind::integers; }
  bool is_result() const { return role != Role::input; }
  /// Whether a case chooses between int32 and int64 for it.
  bool has_open_width() const { return kind == ArgumentKind::integers && !dtype; }
  /// Whether its first dimension is exactly this size.
  bool has_rows(std::size_t size) const { return !shape.empty() && shape[0].as_size() == size; }
  Shape shape_at(const Sizes& sizes) const;
  /// The count saturates at `Expression::largest`.
  int64_t elements_at(const Sizes& sizes) const;
};

/// A contract key of this op alone, which its reference reads. The first value is the default, and each other
/// one promises more.
struct Rule {
  std::string name;
  std::vector<std::string> values;
  std::string meaning;

  void fields(Field& field);
};

struct Schema {
  std::string name;
  std::string summary;
  std::vector<std::string> size_names;
  std::vector<Size> sizes;
  std::vector<Argument> arguments;
  std::vector<Rule> rules;
  std::vector<Requirement> requirements;
  std::vector<std::string> one_of;  ///< Optional arguments, of which every call has at least one.
  std::optional<Expression> work;   ///< The steps of the reference, if they far outnumber the elements.

  std::optional<std::size_t> batch;  ///< The size that counts the rows of a batch.
  bool padded = false;               ///< A CUDA graph may pad that size.
  bool may_be_empty = false;         ///< That size may be 0.

  std::shared_ptr<const Json> json;  ///< What it was read from.
  /// The reference, if the op comes with warpsift. The reference of any other op lives in the target.
  std::function<void(const warpsift_call&)> built_in;

  /// Null if there is no such argument.
  const Argument* find(std::string_view argument) const;
  /// Throws an InputError if the text is no expression over its sizes.
  Expression parse(std::string text) const { return {std::move(text), size_names}; }
};

/// Reads and checks a schema. The message of any InputError begins with `source`.
Schema read_schema(const Json& json, std::string_view source);

/// Reads a key that holds an expression, as a string or as a number.
std::optional<Expression> read_expression(Field& field, std::string_view key, const Schema& schema);

/// Reads a key that names an earlier input of this domain, and returns that argument's index.
std::optional<std::size_t> read_link(Field& field, std::string_view key, const Schema& schema,
                                     std::string_view domain);

}  // namespace warpsift::schema
