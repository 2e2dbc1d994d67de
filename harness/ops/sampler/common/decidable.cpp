#include "harness/ops/sampler/common/decidable.hpp"

#include "generators/sampler/common/draw.hpp"
#include "harness/ops/sampler/common/judge.hpp"
#include "harness/ops/sampler/common/spec.hpp"
#include "reference/sampler/common/survivors.hpp"

namespace warpsift::sampler {
namespace {

/// Whether rounding leaves open which tokens some row keeps. This needs only the inputs.
bool is_undecided(const Recipe& recipe, const Contract& contract) {
  const UsedSettings uses = uses_of(recipe);
  if (!uses.top_k && !uses.top_p && !uses.min_p && !uses.temperature) return false;
  const Rules rules = rules_of(contract, recipe);
  // A top-k that compares the inputs themselves rounds nothing.
  const bool ranks_exactly = rules.top_k_ranks == Ranks::input && rules.signed_zeros == SignedZeros::equal &&
                             rules.subnormals == Subnormals::exact;
  if (ranks_exactly && !uses.top_p && !uses.min_p) return false;
  Scratch scratch(recipe.vocab);
  for (int64_t row = 0; row < recipe.real_row_count(); ++row) {
    const std::vector<float> values = values_of(recipe, recipe.row_at(recipe.source_of(row)));
    if (!has_distribution(values, rules.probs)) continue;
    const Filters filters =
        filters_of(recipe.settings_of(row), recipe.vocab, contract.passes("top_k", uses.top_k),
                   contract.passes("top_p", uses.top_p));
    if (find_survivors(Weights(values, filters.temperature, rules), filters, scratch).too_close) return true;
  }
  return false;
}

}  // namespace

Recipe draw_decidable_recipe(Choices& choices, const Scope& scope, Verb verb) {
  // Large cases are rare and cost most of a run, so the reference does not go through them twice.
  constexpr int64_t most_previewed = 1 << 13;
  constexpr int most_redraws = 4;
  Recipe recipe = draw_recipe(choices, scope, verb);
  if (scope.elements > most_previewed || choices.below(4) == 0 || !is_undecided(recipe, scope.contract))
    return recipe;
  Contract same_dtype = scope.contract;
  same_dtype.dtypes = {recipe.dtype};
  for (int redraws = 0; redraws < most_redraws; ++redraws) {
    recipe = draw_recipe(choices, {same_dtype, scope.elements}, verb);
    if (!is_undecided(recipe, same_dtype)) break;
  }
  return recipe;
}

}  // namespace warpsift::sampler
