#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace warpsift::schema {

/// The value of each size of an op, in the order of its schema.
using Sizes = std::vector<int64_t>;

/// Integer arithmetic on sizes, such as "(vocab + 31) / 32". It has +, -, *, parentheses, and a / that rounds
/// down.
class Expression {
 public:
  /// Results saturate at this value, so that no product overflows.
  static constexpr int64_t largest = int64_t{1} << 52;

  /// Throws an InputError, which gives only the cause, if the text is no expression over these sizes.
  Expression(std::string text, const std::vector<std::string>& size_names);

  int64_t operator()(const Sizes& sizes) const;

  const std::string& text() const { return text_; }
  /// The sizes that it names, in the order of the text.
  const std::vector<std::size_t>& sizes() const { return sizes_; }
  bool mentions(std::size_t size) const;
  /// The size, if the expression is nothing but its name.
  std::optional<std::size_t> as_size() const;

 private:
  /// A step in postfix order. `kind` is an operator, '0' for a number or 'a' for a size.
  struct Term {
    char kind;
    int64_t value = 0;
  };
  class Parser;

  std::string text_;
  std::vector<Term> terms_;
  std::vector<std::size_t> sizes_;
};

/// The requirement that `more` is at least `less`.
struct Requirement {
  Expression more;
  Expression less;

  bool holds(const Sizes& sizes) const { return more(sizes) >= less(sizes); }
};

}  // namespace warpsift::schema
