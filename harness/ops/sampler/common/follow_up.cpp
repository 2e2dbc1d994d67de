#include "harness/ops/sampler/common/follow_up.hpp"

#include "generators/sampler/common/draw_follow_ups.hpp"
#include "harness/ops/sampler/common/arguments.hpp"
#include "harness/run/alone.hpp"
#include "reference/sampler/common/weights.hpp"

namespace warpsift::sampler {
namespace {

/// The smallest batch that the contract allows, filled with one output row.
Recipe by_itself(const Recipe& recipe, const Contract& contract, int64_t output) {
  Row row = recipe.row_at(recipe.source_of(output));
  row.settings = recipe.settings_of(output);
  Recipe single = recipe;
  single.height = least_size(contract.limit("rows"));
  single.draws.clear();
  if (const Limit& draws = contract.limit("draws"); !draws.allows(single.height)) {
    if (recipe.draws.empty()) {
      single.height = recipe.height;
    } else {
      single.draws.resize(least_size(draws));
    }
  }
  single.rows.assign(single.height, row);
  single.real_rows.reset();
  single.garbage = 0;
  single.far = single.far_output = single.far_dense = 0;
  single.request_ids = {.dtype = recipe.request_ids.dtype};
  return single;
}

/// Whether a row's token follows from that row's own arguments. Under one seed for the batch, the row's place
/// may decide its random numbers.
bool tokens_follow_rows(const Contract& contract) {
  return has_randomness_per_row(contract) ||
         (contract.repeatable && !contract.takes("seed") && !contract.takes("offset"));
}

BatchOfRows batch_of(const Recipe& recipe, const Contract& contract) {
  return {.real_rows = recipe.real_row_count(),
          .carried = {"positions", "uniforms"},
          .has_result =
              [&](int64_t row) {
                const std::vector<float> values = values_of(recipe, recipe.row_at(recipe.source_of(row)));
                return has_distribution(values, recipe.input == Input::probs);
              },
          .expand = [&](Call& call) { expand(recipe, contract, call); },
          .expand_alone =
              [&](int64_t row, Call& call) {
                expand(by_itself(recipe, contract, row), contract, call);
                if (!call.has("seeds")) return;
                call.before("seeds").set_integer({0}, seed_of_row(recipe, row));
              },
          .results = tokens_follow_rows(contract) ? rows_of({"out", "log_probs", "raw_log_probs", "tokens"})
                                                  : rows_of({"out", "log_probs", "raw_log_probs"})};
}

}  // namespace

bool leaves_outputs_to_chance(const Contract& contract) {
  return !tokens_follow_rows(contract) && !contract.takes("log_probs") && !contract.takes("raw_log_probs");
}

Verdict follow_up(const Recipe& recipe, const Contract& contract, Launcher& launcher, Features& features) {
  if (recipe.alone && contract.batch_invariant) {
    if (Verdict verdict = check_rows_alone(batch_of(recipe, contract), launcher, features); verdict.failure)
      return verdict;
  }
  if (recipe.trials == 0) return Verdict::pass();
  features.note("trials");
  return check_trials(recipe, contract, launcher);
}

}  // namespace warpsift::sampler
