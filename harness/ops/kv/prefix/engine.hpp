#pragma once

#include <array>

#include "generators/kv/prefix/recipe.hpp"
#include "harness/run/features.hpp"
#include "harness/run/launcher.hpp"

namespace warpsift::kv {

/// The contract's rule "finish": when a request may be ended.
enum class FinishRule { any_time, after_prompt };
constexpr auto names(FinishRule) { return std::array{"any_time", "after_prompt"}; }

/// Plays the engine to a planner: runs a recipe's history, ends every request, and judges each answer.
Verdict play_history(const PrefixRecipe& recipe, const Contract& contract, Launcher& launcher,
                     Features& features);

}  // namespace warpsift::kv
