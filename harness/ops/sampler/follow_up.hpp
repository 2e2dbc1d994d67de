// The sampler's checks that need launches of their own.
#pragma once

#include "generators/sampler/recipe.hpp"
#include "harness/run/features.hpp"
#include "harness/run/launcher.hpp"

namespace warpsift::sampler {

/// The `batch` check, for a recipe with `alone`.
std::optional<Failure> check_rows_alone(const Recipe& recipe, const Contract& contract, Launcher& launcher);

/// The `repeat` check on seeds and the `distribution` check, for a recipe with `trials`.
Verdict check_trials(const Recipe& recipe, const Contract& contract, Launcher& launcher);

/// Those of them that the recipe asks for and the contract allows.
Verdict follow_up(const Recipe& recipe, const Contract& contract, Launcher& launcher, Features& features);

}  // namespace warpsift::sampler
