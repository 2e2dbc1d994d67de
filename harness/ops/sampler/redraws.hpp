// Draws from the same rows again and again.
#pragma once

#include <vector>

#include "generators/sampler/recipe.hpp"
#include "harness/run/launcher.hpp"
#include "reference/sampler/chances.hpp"

namespace warpsift::sampler {

/// An output row of a recipe whose token is left to chance.
struct Subject {
  int64_t row;
  Chances chances;
  std::vector<bool> possible;  ///< By token.
};

/// The first two such rows among the first few.
std::vector<Subject> subjects_of(const Recipe& recipe, const Contract& contract);

/// What a launch has that no launch before it had.
struct Fresh {
  bool seed = false;
  bool offset = false;
};

/// A batch whose output row i is a copy of subject i, modulo their number.
class Redraws {
 public:
  /// The batch is about `height` high, as far as the contract allows. All arguments must outlive this.
  Redraws(const Recipe& recipe, const Contract& contract, const std::vector<Subject>& subjects,
          int64_t height, Launcher& launcher);

  int64_t height() const { return batch_.outputs(); }

  /// Each gives the tokens. One that the oracle does not allow ends the case with the oracle's failure.
  std::vector<int> launch(Fresh fresh);
  std::vector<int> replay(Fresh fresh);
  /// Captures the call of the last launch.
  void capture();

 private:
  const Call& prepare(Fresh fresh);
  std::vector<int> tokens_of(const Call& call) const;

  const Contract& contract_;
  const std::vector<Subject>& subjects_;
  Launcher& launcher_;
  Recipe batch_;
  uint64_t first_seed_;
  uint64_t seeds_used_ = 0;
};

}  // namespace warpsift::sampler
