// What the recipes of most ops have in common: dtypes, strided matrices, and the test of whether a contract
// allows them.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/contract.hpp"
#include "model/tensor.hpp"
#include "model/verdict.hpp"

namespace warpsift {

/// The gap after each row of a matrix and the offset of its first element, both in elements.
struct Placement {
  int64_t row_gap = 0;
  int64_t offset = 0;

  void fields(Field& field);
  bool operator==(const Placement&) const = default;

  Layout matrix(DType dtype, int64_t rows, int64_t columns) const {
    return {dtype, {rows, columns}, {columns + row_gap, 1}, offset};
  }
};

/// Binds the key `dtype`, which is float32, float16 or bfloat16.
void bind_value_dtype(Field& field, DType& dtype);
void bind_index_dtype(Field& field, std::string_view key, DType& dtype, DType fallback = DType::int32);

/// Throws unless a matrix is left out or has this shape.
template <class T>
void check_shape(const Field& field, std::string_view key, const std::vector<std::vector<T>>& rows,
                 int64_t height, int64_t width) {
  const auto fits = [&](const std::vector<T>& row) { return std::ssize(row) == width; };
  if (!rows.empty() && (std::ssize(rows) != height || !std::ranges::all_of(rows, fits)))
    field.fail(key, fmt::format("must be {} lists of {} numbers", height, width));
}

/// Everything about a call except its values.
struct CallForm {
  std::optional<DType> dtype;  ///< Absent if the call has no floats.
  std::vector<DType> index_dtypes;
  std::vector<std::pair<std::string_view, int64_t>> sizes;
  std::vector<Placement> placements = {};
  /// Optional arguments, and whether the case needs each.
  std::vector<std::pair<std::string_view, bool>> arguments = {};
};

/// Why a call of this form is outside the contract, if it is.
std::optional<std::string> outside(const CallForm& form, const Contract& contract);

/// The traits whose condition holds.
Traits traits_where(std::initializer_list<std::pair<std::string_view, bool>> conditions);

}  // namespace warpsift
