#include "harness/ops/sampler/follow_up.hpp"

#include "generators/sampler/draw_follow_ups.hpp"
#include "harness/ops/sampler/alone.hpp"
#include "harness/ops/sampler/arguments.hpp"
#include "reference/sampler/weights.hpp"

namespace warpsift::sampler {
namespace {

/// The smallest contiguous batch that the contract allows, filled with one output row.
Recipe by_itself(const Recipe& recipe, const Contract& contract, int64_t output) {
  Row row = recipe.row_at(recipe.source_of(output));
  row.settings = recipe.settings_of(output);
  Recipe single = recipe;
  single.height = least_height(contract);
  single.rows.assign(single.height, row);
  single.draws.clear();
  single.real_rows.reset();
  single.garbage = 0;
  single.input_placement = single.output_placement = {};
  single.far = single.far_output = 0;
  return single;
}

Batch batch_of(const Recipe& recipe, const Contract& contract) {
  Batch batch{.real_rows = recipe.real_outputs(),
              .coins = {"seeds", "uniforms"},
              .outputs = {"out", "log_probs"},
              .has_result =
                  [&](int64_t row) {
                    const std::vector<float> values = values_of(recipe, recipe.row_at(recipe.source_of(row)));
                    return has_distribution(values, recipe.input == Input::probs);
                  },
              .expand = [&](Call& call) { expand(recipe, contract, call); },
              .expand_alone = [&](int64_t row,
                                  Call& call) { expand(by_itself(recipe, contract, row), contract, call); }};
  // Under one seed for the batch, a row's place may decide its random numbers.
  if (has_own_coins(contract)) batch.outputs.emplace_back("tokens");
  return batch;
}

}  // namespace

Verdict follow_up(const Recipe& recipe, const Contract& contract, Launcher& launcher, Features& features) {
  if (recipe.alone && contract.batch_invariant) {
    features.note("row alone");
    if (Verdict verdict = check_rows_alone(batch_of(recipe, contract), launcher); verdict.failure)
      return verdict;
  }
  if (recipe.trials == 0) return Verdict::pass();
  features.note("trials");
  return check_trials(recipe, contract, launcher);
}

}  // namespace warpsift::sampler
