// The `batch` check: a row must give the same bits in its batch as when it is the first row of the smallest
// batch. Strides and offsets stay as they are, because an engine keeps them from batch to batch and a
// compiler may specialise a kernel on their alignment.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "harness/run/features.hpp"
#include "harness/run/launcher.hpp"

namespace warpsift {

/// Adjacent elements of one argument of a call.
struct Stretch {
  std::string_view tensor;
  std::byte* first;
  int64_t count;
};

/// A batch, and the way to launch one of its rows without the others.
struct BatchOfRows {
  int64_t real_rows;
  /// The inputs whose row is copied into the smallest batch, such as one that holds a random number for each
  /// row.
  std::vector<std::string_view> carried;
  /// Whether the contract says what the row must give.
  std::function<bool(int64_t row)> has_result;
  std::function<void(Call&)> expand;
  std::function<void(int64_t row, Call&)> expand_alone;
  /// Finds the results of a row. With `alone`, the call is the smallest batch and the row is 0.
  std::function<std::vector<Stretch>(const Call&, int64_t row, bool alone)> results;
};

/// Makes the `results` of an op whose result is one row of each of these outputs. Outputs that a call lacks
/// are skipped.
decltype(BatchOfRows::results) rows_of(std::vector<std::string_view> outputs);

/// Launches the first, the middle and the last real row alone, and compares each with the batch.
Verdict check_rows_alone(const BatchOfRows& batch, Launcher& launcher, Features& features);

}  // namespace warpsift
