// The `batch` check: a row must give the same bits in its batch and at the head of the smallest one.
// Strides and offsets stay as they are. An engine keeps them from batch to batch, and a compiler may
// specialise a kernel on their alignment.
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
  /// Inputs whose row is copied to the head of the smallest batch, such as those with a random number a row.
  std::vector<std::string_view> carried;
  /// Whether the contract says what the row must give.
  std::function<bool(int64_t row)> has_result;
  std::function<void(Call&)> expand;
  std::function<void(int64_t row, Call&)> expand_alone;
  /// Where a row's results lie, in the batch or, for row 0, in the call that has it `alone`.
  std::function<std::vector<Stretch>(const Call&, int64_t row, bool alone)> results;
};

/// The `results` of an op that gives a row of each of these outputs. Those that a call lacks are left out.
decltype(BatchOfRows::results) rows_of(std::vector<std::string_view> outputs);

/// Tries the first, the middle and the last real row.
Verdict check_rows_alone(const BatchOfRows& batch, Launcher& launcher, Features& features);

}  // namespace warpsift
