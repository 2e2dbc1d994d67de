// From a recipe to the tensors of a call.
#pragma once

#include <optional>

#include "generators/sampler/recipe.hpp"
#include "harness/run/call.hpp"
#include "model/case.hpp"

namespace warpsift::sampler {

/// Adds `seed` and `offset`, as far as the contract has them.
void add_stream(uint64_t seed, int64_t offset, const Contract& contract, Call& call);

/// Declares and fills the arguments.
void expand(const Recipe& recipe, const Contract& contract, Call& call);

/// The height of the outputs, if the call has `real_rows`.
std::optional<int64_t> padded_height(const Recipe& recipe, const Contract& contract);

/// The recipe with the step's real count. Other data moves the entries along and varies them.
Recipe at_step(const Recipe& recipe, const Step& step, const Contract& contract);

/// The recipe without the garbage in its padding, if it has any.
std::optional<Recipe> with_quiet_padding(const Recipe& recipe);

}  // namespace warpsift::sampler
