// The figure of a row: its values from the largest down, with the cut and the tie.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "model/detail.hpp"

namespace warpsift::sampler {

struct RankedRow {
  int64_t index;
  std::span<const float> values;  ///< Not empty, and without NaN.
  const char* item;               ///< Such as "token",
  const char* value;              ///< and "logit".
  int64_t kept;                   ///< How many lie before the cut.
  std::vector<int> witnesses;     ///< Items that must be in the figure.
  std::function<Figure::Cell(int item)> expected;
  std::function<Figure::Cell(int item)> actual;
};

/// A long row shows only its top, the items around the cut and the witnesses.
Figure ranking_figure(const RankedRow& row);

}  // namespace warpsift::sampler
