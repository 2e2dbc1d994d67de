// What permute, combine and align share: drawing, checking and shrinking their recipe, the padding arguments,
// and the features that guide the fuzzer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "generators/dispatcher/common/draw.hpp"
#include "generators/dispatcher/common/recipe.hpp"
#include "generators/dispatcher/common/rules.hpp"
#include "generators/dispatcher/common/variants.hpp"
#include "generators/shrinking.hpp"
#include "harness/ops/dispatcher/common/coverage_goals.hpp"
#include "harness/run/call.hpp"
#include "harness/run/features.hpp"
#include "model/op_spec.hpp"

namespace warpsift::dispatcher {

/// A spec with the dtypes, layouts, sizes, limits and rules of permute and combine.
OpSpec shared_spec(Filler default_filler);

/// The rule `repeated_experts`, which all three ops have.
RuleSpec repeated_experts_rule();

/// Throws an InputError if the contract's arguments leave nothing to judge, or an output without its input.
void require_judgeable(Verb verb, const Contract& contract);

/// Adds `first_expert` or `expert_map` to a call, if the contract takes them.
void add_own_experts(const Batch& batch, const Contract& contract, Call& call);

/// Adds `real_tokens` and `sp_rank` to a call, if the contract takes them.
void add_real_count(const Batch& batch, const Contract& contract, Call& call);

/// The reference's count of real rows, from the arguments that the target got.
int64_t real_rows_in(const Call& call, int64_t tokens);

/// Describes a batch's height, as in "3 real rows padded to 8" or "8 rows".
std::string describe_height(int64_t real_rows, int64_t tokens);

/// Formats an index for a message. One that still holds the poison pattern is shown as "unwritten".
std::string index_text(int64_t index);

/// Records the sizes, padding and layout of a batch as features for the fuzzer.
void note_batch(const Batch& batch, Features& features);

/// The members of an op definition that depend only on the batch.
template <Verb V>
struct SharedDefinition {
  using Recipe = BatchRecipe<V>;

  static CoverageGoals coverage_goals(const Contract& contract) { return batch_coverage_goals(V, contract); }
  static Recipe draw(Choices& choices, const Scope& scope) {
    require_judgeable(V, scope.contract);
    return Recipe(draw_batch(V, choices, scope));
  }
  static std::optional<std::string> outside(const Recipe& recipe, const Contract& contract) {
    require_judgeable(V, contract);
    return why_outside(recipe, contract);
  }
  static void shrink(Shrinking<Recipe>& shrinking, const Contract& contract) {
    shrink_batch(shrinking.best(), contract, [&](const Batch& candidate) {
      return shrinking.attempt([&](Recipe& recipe) { recipe = Recipe(candidate); });
    });
  }
  static Traits traits(const Recipe& recipe, const Contract& contract) {
    return batch_traits(recipe, contract);
  }
  static std::optional<int64_t> padded_height(const Recipe& recipe, const Contract& contract) {
    return replayable_height(recipe, contract);
  }
  static Recipe at_step(const Recipe& recipe, const Step& step, const Contract& /*contract*/) {
    return Recipe(batch_at_step(recipe, step));
  }
  static std::optional<Recipe> with_quiet_padding(const Recipe& recipe) {
    const std::optional<Batch> quiet = quiet_batch(recipe);
    return quiet ? std::optional(Recipe(*quiet)) : std::nullopt;
  }
};

}  // namespace warpsift::dispatcher
