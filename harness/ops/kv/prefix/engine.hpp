#pragma once

#include "generators/kv/prefix/recipe.hpp"
#include "harness/run/features.hpp"
#include "harness/run/launcher.hpp"
#include "model/names.hpp"

namespace warpsift::kv {

/// The contract's rule "finish": when a request may be ended.
BOOST_DEFINE_ENUM_CLASS(FinishRule, any_time, after_prompt);

/// Drives a planner as an inference engine would. It runs the recipe's history, finishes every request, and
/// judges each answer.
Verdict play_history(const PrefixRecipe& recipe, const Contract& contract, Launcher& launcher,
                     Features& features);

}  // namespace warpsift::kv
