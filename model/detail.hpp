// What a judge says of a failure beyond its words: the broken promise as data, and figures that show it.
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

/// Of some elements of a tensor, as a call left it, `fewest` to `most` match.
struct Condition {
  std::string tensor;
  std::vector<int64_t> index;      ///< Of the first element, in every dimension.
  std::vector<ValueRange> values;  ///< An element matches if it is in one of these,
  bool negated = false;            ///< or, with this, if it is in none.
  int64_t length = 1;              ///< The elements follow each other in the last dimension.
  int64_t fewest = 1;
  int64_t most = 1;
  bool bits = false;       ///< An element's value is its bits, as an unsigned number.
  int64_t calls_back = 0;  ///< 0 for the call that failed, 1 for the one before.

  bool matches(double value) const;
  void fields(Field& field);
};

/// Adjacent elements of a tensor, and the conditions that may be set on them.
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

/// What every correct target does on a case, and the failing one did not. Checking it takes no reference.
struct Claim {
  Condition holds;
  std::vector<Condition>
      given;  ///< Choices that the target was free to make; with others, nothing is claimed.

  void fields(Field& field);
};

/// How a cell of a figure stands out.
BOOST_DEFINE_ENUM_CLASS(Mark, plain,
                        faint,    ///< Of no account, such as padding or a dropped token.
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
  std::vector<Row> rows;       ///< The first heads the columns.
  std::vector<double> bars;    ///< A height for each column, or none. They are marked as the first row is.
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

/// The failure with a claim, in place of any that it had.
Failure with_claim(Failure failure, Claim claim);
/// The failure with a figure before those that it has.
Failure with_figure(Failure failure, Figure figure);

/// Reads or writes the keys "claim" and "figures".
void bind_detail(Field& field, Failure& failure);

}  // namespace warpsift
