// sampler.filter and sampler.sample: one recipe, one generator and one reference, with different outputs.
#pragma once

#include "generators/sampler/common/draw.hpp"
#include "generators/sampler/common/draw_follow_ups.hpp"
#include "generators/sampler/common/shrink_passes.hpp"
#include "harness/op.hpp"
#include "harness/ops/sampler/common/arguments.hpp"
#include "harness/ops/sampler/common/coverage_goals.hpp"
#include "harness/ops/sampler/common/decidable.hpp"
#include "harness/ops/sampler/common/features.hpp"
#include "harness/ops/sampler/common/follow_up.hpp"
#include "harness/ops/sampler/common/judge.hpp"
#include "harness/ops/sampler/common/spec.hpp"

namespace warpsift::sampler {

template <Verb verb>
struct Definition {
  using Recipe = sampler::Recipe;

  static OpSpec spec() {
    OpSpec spec = spec_of(verb);
    if (verb == Verb::sample) {
      spec.unchecked = {
          {"batch_invariant",
           "its tokens are left to chance without the argument seeds or uniforms, and it has no log_probs",
           leaves_outputs_to_chance}};
    }
    return spec;
  }
  static Recipe draw(Choices& choices, const Scope& scope) {
    return with_follow_ups(draw_decidable_recipe(choices, scope, verb), choices, scope);
  }
  static Recipe vary(const Recipe& saved, Choices& choices, const Scope& scope) {
    return with_follow_ups(vary_recipe(saved, choices, scope), choices, scope);
  }
  static std::optional<Recipe> close_look(Choices& choices, const Contract& contract, int64_t draws) {
    return verb == Verb::sample ? draw_close_look(choices, contract, draws) : std::nullopt;
  }
  static Recipe import_tensor(const Tensor& logits) { return import_logits(logits, verb); }

  static constexpr auto shrink = shrink_recipe;
  static constexpr auto outside = sampler::outside;
  static constexpr auto outside_form = sampler::outside_form;
  static constexpr auto traits = traits_of;
  static constexpr auto coverage_goals = filter_coverage_goals;
  static constexpr auto expand = sampler::expand;
  static constexpr auto judge = sampler::judge;
  static constexpr auto padded_height = sampler::padded_height;
  static constexpr auto at_step = sampler::at_step;
  static constexpr auto with_quiet_padding = sampler::with_quiet_padding;
  static constexpr auto follow_up = sampler::follow_up;
};

template <Verb verb>
Op make_sampler_op() {
  Op op = make_op<Definition<verb>>();
  // A recipe that is read learns its verb from the op.
  op.bind = [](Field& field, std::any& recipe) {
    field.bind(field.reading() ? recipe.emplace<Recipe>(Recipe{verb}) : std::any_cast<Recipe&>(recipe));
  };
  return op;
}

}  // namespace warpsift::sampler
