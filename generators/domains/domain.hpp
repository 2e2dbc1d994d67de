#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "generators/choices.hpp"
#include "generators/domains/recipe.hpp"
#include "generators/domains/schema.hpp"
#include "model/verdict.hpp"

namespace warpsift::schema {

class Expansion;

/// The elements of an argument in row-major order. A double holds every integer that a case can have.
using Values = std::vector<double>;

/// One argument as one case has it, with its fill, dtype and shape.
struct Operand {
  const Expansion& expansion;
  const Argument& argument;
  const Fill& fill;
  DType dtype;
  Shape shape;
  int64_t elements;
  int64_t real_elements;  ///< The number of leading elements that are not in padding rows.
};

/// The values that an argument may take. One subclass reads the domain's options, draws, fills and validates
/// its values, proposes simpler ones for shrinking, and names their traits.
class Domain {
 public:
  virtual ~Domain() = default;

  /// The value of the key "domain".
  virtual std::string_view name() const = 0;
  /// Reads its own keys, and sets what the argument holds. `schema` has the arguments before this one.
  virtual void read(Field& field, const Schema& schema, Argument& argument) = 0;

  /// Adds the requirements that the sizes must meet for the argument to have any valid value. With a null
  /// contract, it adds only those that hold under every contract.
  virtual void require(const Contract* /*contract*/, std::vector<Requirement>& /*all*/) const {}
  /// The contract keys that decide which of its values occur.
  virtual std::vector<RuleSpec> rules() const { return {}; }
  /// Whether a contract may limit its value as it does a size.
  virtual bool takes_limits() const { return false; }
  /// Whether the argument tells a kernel which rows are padding.
  virtual bool marks_padding(const Schema& /*schema*/, const Argument& /*argument*/) const { return false; }
  /// For indices: the number of things that they point at.
  virtual const Expression* indexed_range() const { return nullptr; }
  /// For offsets: the number of things that they divide.
  virtual const Expression* divided_range() const { return nullptr; }
  /// Whether garbage may lie among the elements of its real rows.
  virtual bool has_unused_elements() const { return false; }
  /// Whether an element depends on nothing but its coordinates, so that it stays when rows are cut away.
  virtual bool is_keyed_by_coordinates() const { return false; }

  /// The names of its patterns, the plainest first. Each has a branch in `fill`.
  virtual std::span<const std::string_view> patterns() const { return {}; }
  /// Draws the members of a Fill that give the values.
  virtual Fill draw(Choices& choices, const Operand& operand, const Contract& contract) const = 0;
  /// Writes a pattern, which `conform` then makes valid.
  virtual void fill(const Operand& operand, std::size_t pattern, Values& values) const = 0;
  /// Changes the values as little as it must to make them valid. Literal values are valid if it changes none.
  virtual void conform(const Operand& /*operand*/, Values& /*values*/) const {}
  /// Puts garbage where a kernel must not look. The reference gets the values without it.
  virtual void add_garbage(const Operand& /*operand*/, Garbage /*garbage*/, Values& /*values*/) const {}

  /// Why the values are outside the rules of a contract, if they are.
  virtual std::optional<std::string> outside(const Operand& /*operand*/, const Contract& /*contract*/) const {
    return std::nullopt;
  }
  /// Values that are easier to read than this one, the easiest first.
  virtual std::vector<double> plainer(double value) const;
  virtual void add_traits(const Operand& /*operand*/, Traits& /*traits*/) const {}

  /// The index of a pattern, if it has one of that name.
  std::optional<std::size_t> pattern_named(std::string_view pattern) const;
  /// Draws one of its patterns uniformly, and a seed.
  Fill draw_pattern(Choices& choices) const;
};

/// Reads the key "domain" and that domain's own keys.
std::shared_ptr<const Domain> read_domain(Field& field, const Schema& schema, Argument& argument);

/// Calls `visit(key, first, line)` for each run along the last dimension. `key` is a hash of the seed and of
/// the run's coordinates in the pattern, and `first` is the coordinate of its first element.
void each_line(const Operand& operand, Values& values,
               const std::function<void(uint64_t key, uint32_t first, std::span<double> line)>& visit);

/// Whether the element at this coordinate of a line is one of the fill's holes.
bool is_hole(const Fill& fill, uint64_t key, uint32_t coordinate);

std::unique_ptr<Domain> floats_domain();
std::unique_ptr<Domain> integers_domain();
std::unique_ptr<Domain> page_table_domain();
std::unique_ptr<Domain> bit_mask_domain();
std::unique_ptr<Domain> offsets_domain();
std::unique_ptr<Domain> lengths_domain();
std::unique_ptr<Domain> number_domain();
std::unique_ptr<Domain> integer_domain();
std::unique_ptr<Domain> size_domain();
std::unique_ptr<Domain> count_domain();

/// For a page table: whether some request reads each slot of a pool with `page_size` slots to a page.
std::vector<bool> slots_in_use(const Operand& table, int64_t pages, int64_t page_size);

/// Reads the dtype of a tensor of integers, and notes that the argument is one.
void read_as_integers(const Field& field, Argument& argument);

}  // namespace warpsift::schema
