// The case format of sampler.select, its generator and its shrinker.
#pragma once

#include "generators/sampler/common/rows.hpp"
#include "generators/shrinking.hpp"
#include "model/names.hpp"

namespace warpsift::sampler {

/// Whether a row may have fewer than k scores.
BOOST_DEFINE_ENUM_CLASS(ShortRows, never, minus_one);

/// Where a row may begin.
BOOST_DEFINE_ENUM_CLASS(RowAlignment, element, bytes_16);

/// A row of which only the first `length` scores compete. The tensor holds them from `start` on.
struct RaggedRow {
  Row scores;
  std::optional<int64_t> length;
  int64_t start = 0;

  void fields(Field& field);
  bool operator==(const RaggedRow&) const = default;
};

struct Selection {
  DType dtype = DType::float32;
  int64_t vocab = 1;
  int64_t top_k = 1;
  std::vector<RaggedRow> rows;
  /// The height of the batch. It repeats the entries of `rows`, with a new variation each time.
  int64_t height = 0;
  std::optional<float> tail;  ///< What lies past a row's length, in place of more of its own scores.
  Placement placement;
  int64_t far = 0;        ///< The offset in elements that the last row reaches.
  int64_t far_dense = 0;  ///< The offset that all rows reach, after unused rows that the target works on.
  /// The adjacent rows of a request start where its last does, and each is one score shorter than the next.
  int64_t rows_per_request = 1;
  std::optional<int64_t> max_length;  ///< The bound on the lengths that the target is told.
  DType lengths_dtype = DType::int32;
  DType indices_dtype = DType::int32;
  bool values = true;  ///< Whether to ask for the values if the contract makes them omissible.
  bool alone = false;  ///< Asks for the `batch` check.

  /// A row of the batch as an entry of its own.
  RaggedRow row_at(int64_t row) const;
  int64_t length_of(int64_t row) const;
  int64_t start_of(int64_t row) const;
  /// Whether some row starts after its first score.
  bool shifted() const;
  /// Whether some row has a length of its own.
  bool ragged() const;
  /// The fewest scores that compete in any row.
  int64_t shortest() const;
  /// The layout of the scores, with the rows aligned as the contract says.
  Layout layout(const Contract& contract) const;
  /// The full-length rows as a recipe of sampler.filter with this top-k.
  Recipe scores() const;

  void fields(Field& field);
  bool operator==(const Selection&) const = default;
};

/// The least length that the contract allows a row.
int64_t least_length(const Selection& recipe, const Contract& contract);

/// The same for an entry, which is that of the longest row of a request.
int64_t least_entry_length(const Selection& recipe, const Contract& contract);

/// Why a valid recipe is outside the contract, if it is.
std::optional<std::string> outside_selection(const Selection& recipe, const Contract& contract);
/// The same, but it skips the checks that need the scores.
std::optional<std::string> outside_selection_form(const Selection& recipe, const Contract& contract);

/// Draws a recipe inside the scope's contract.
Selection draw_selection(Choices& choices, const Scope& scope);

/// Runs every pass once: the layout, the batch, the lengths, then the scores.
void shrink_selection(Shrinking<Selection>& shrinking, const Contract& contract);

}  // namespace warpsift::sampler
