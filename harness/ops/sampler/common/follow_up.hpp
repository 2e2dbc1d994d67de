// The checks that need launches of their own.
#pragma once

#include "generators/sampler/common/recipe.hpp"
#include "harness/run/features.hpp"
#include "harness/run/launcher.hpp"

namespace warpsift::sampler {

/// Whether a `sampler.sample` has no output that the `batch` check could compare.
bool leaves_outputs_to_chance(const Contract& contract);

struct Speculation;

/// These run the `repeat` check on seeds and the `distribution` check, as far as the contract allows them.
Verdict check_trials(const Recipe& recipe, const Contract& contract, Launcher& launcher);
Verdict check_trials(const Speculation& recipe, const Contract& contract, Launcher& launcher);

/// Runs those two checks and the `batch` check, if the recipe asks for them.
Verdict follow_up(const Recipe& recipe, const Contract& contract, Launcher& launcher, Features& features);

}  // namespace warpsift::sampler
