// The details of a failure besides its message: the broken promise in a form that a repro can check, and
// figures that show it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/dtype.hpp"
#include "model/names.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// An element's bits, as an unsigned number.
uint64_t bits_of(DType dtype, const std::byte* element);

/// The values from `low` to `high`. If both are NaN, any NaN.
struct ValueRange {
  double low = 0;
  double high = 0;

  bool holds(double value) const;
  void fields(Field& field);
};

/// A test on adjacent elements of a tensor after a call. It holds if `fewest` to `most` of them match.
struct Condition {
  std::string tensor;
  std::vector<int64_t> index;      ///< The index of the first element, in every dimension.
  std::vector<ValueRange> values;  ///< An element matches if it lies in one of these ranges.
  bool negated = false;            ///< An element matches if it lies in none of the ranges instead.
  int64_t length = 1;              ///< The elements follow each other in the last dimension.
  int64_t fewest = 1;
  int64_t most = 1;
  bool bits = false;       ///< Compares each element's bits, as an unsigned number.
  int64_t calls_back = 0;  ///< 0 for the call that failed, 1 for the one before.

  bool matches(double value) const;
  void fields(Field& field);
};

/// Names adjacent elements of a tensor, and builds conditions on them.
struct Elements {
  std::string tensor;
  std::vector<int64_t> index;
  int64_t length = 1;

  Condition are(double value) const { return are_within(value, value); }
  Condition are_within(double low, double high) const;
  Condition are_among(std::span<const int64_t> values) const;
  Condition are_not(double value) const;
  Condition include(double value) const { return count(value, 1, length); }
  Condition count(double value, int64_t fewest, int64_t most) const;
};

/// A condition that every correct target meets on a case, and the failing target did not. A repro can check
/// it without the reference.
struct Claim {
  Condition holds;
  /// The choices that the target was free to make. The claim applies only if it makes the same ones.
  std::vector<Condition> given;

  void fields(Field& field);
};

/// How a cell of a figure stands out.
BOOST_DEFINE_ENUM_CLASS(Mark, plain,
                        faint,    ///< Unimportant, such as padding or a dropped token.
                        strong,   ///< In use, such as a kept token.
                        special,  ///< What makes the case hard, such as a tie or a shared block.
                        wrong);

/// A small table around a failure, which may have a bar above each column.
struct Figure {
  struct Cell {
    std::string text;
    Mark mark = Mark::plain;

    void fields(Field& field);
  };
  struct Row {
    std::string label;
    std::vector<Cell> cells;

    void fields(Field& field);
  };

  std::string title;
  std::vector<Row> rows;  ///< The first row holds the column headings.
  /// The height of each column's bar, or empty. A bar has the mark of its heading.
  std::vector<double> bars;
  std::optional<int64_t> cut;  ///< The number of columns before a dividing line.
  std::string legend;          ///< What the marks mean here.

  void fields(Field& field);
};

/// The part of a long list that a figure shows.
struct Window {
  int64_t first;
  int64_t end;
};
/// At most `width` of `size` items, with `focus` near their middle.
Window window_around(int64_t focus, int64_t width, int64_t size);

struct Detail {
  std::optional<Claim> claim;
  std::vector<Figure> figures;
};

/// The failure's detail; empty if it has none.
const Detail& detail_of(const Failure& failure);

/// Returns the failure with this claim, which replaces any earlier one.
Failure with_claim(Failure failure, Claim claim);
/// Returns the failure with this figure ahead of its other figures.
Failure with_figure(Failure failure, Figure figure);

/// Reads or writes the keys "claim" and "figures".
void bind_detail(Field& field, Failure& failure);

}  // namespace warpsift
