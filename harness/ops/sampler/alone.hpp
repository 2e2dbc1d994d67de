// The `batch` check: a row must give the same bits in its batch and at the head of the smallest one.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "harness/run/launcher.hpp"
#include "model/contract.hpp"

namespace warpsift::sampler {

/// A batch, and the way to launch one of its output rows without the others.
struct Batch {
  int64_t real_rows;
  std::vector<std::string_view> coins;    ///< Inputs with a random number for each row, which it keeps.
  std::vector<std::string_view> outputs;  ///< Those that are compared, if the call has them.
  std::function<bool(int64_t row)> has_result;
  std::function<void(Call&)> expand;
  std::function<void(int64_t row, Call&)> expand_alone;
};

/// The height of the smallest batch that the contract allows.
int64_t least_height(const Contract& contract);

/// Tries the first, the middle and the last real row.
Verdict check_rows_alone(const Batch& batch, Launcher& launcher);

}  // namespace warpsift::sampler
