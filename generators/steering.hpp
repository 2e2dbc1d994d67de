#pragma once

#include <cstdint>
#include <string_view>

#include "generators/choices.hpp"

namespace warpsift {

/// Choices that take a hand in `draw_size`, so that an engine can study a case's sizes without knowing its
/// op.
class SteeringChoices : public Choices {
 public:
  /// What sizes are drawn from.
  virtual Choices& for_sizes() = 0;
  /// Hears of each size, and of the most that the generator meant to draw. A limit may have outranked that.
  virtual void note_size(std::string_view name, int64_t size, int64_t most) = 0;
};

}  // namespace warpsift
