#include "harness/ops/sampler/follow_up.hpp"

#include "generators/sampler/draw_follow_ups.hpp"

namespace warpsift::sampler {

Verdict follow_up(const Recipe& recipe, const Contract& contract, Launcher& launcher,
                  Features& /*features*/) {
  if (recipe.real_outputs() == 0) return Verdict::pass();
  if (recipe.alone && contract.batch_invariant) {
    if (auto failure = check_rows_alone(recipe, contract, launcher))
      return Verdict::fail(std::move(*failure));
  }
  if (recipe.trials == 0 || !draws_independently(contract)) return Verdict::pass();
  return check_trials(recipe, contract, launcher);
}

}  // namespace warpsift::sampler
