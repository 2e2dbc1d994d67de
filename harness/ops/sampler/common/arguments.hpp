// Expands a recipe into the tensors of a call.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "generators/sampler/common/recipe.hpp"
#include "harness/run/call.hpp"
#include "model/case.hpp"

namespace warpsift::sampler {

/// Adds `seed` and `offset`, as far as the contract has them.
void add_stream(uint64_t seed, int64_t offset, const Contract& contract, Call& call);

/// Adds `request_ids`, with -1 for the padding rows if the contract marks them so.
Tensor add_request_ids(const Slots& slots, DType dtype, int64_t real_rows, const Contract& contract,
                       Call& call);

/// The entry of `seeds` for the request that begins at a row, or for a slot. An unused slot gets a seed that
/// no request has.
int64_t seed_of_request(uint64_t seed, int64_t first_row);
int64_t seed_of_slot(uint64_t seed, const Slots& slots, int64_t slot);
/// The same for the request of an output row, which may have a `request_seed`.
int64_t seed_of_row(const Recipe& recipe, int64_t output);

/// The entry of `positions` for the `index`th token of a batch.
int64_t position_of(int64_t offset, int64_t index);

/// Gives the target `unused` rows of zeros before those of each of these arguments that the call has.
void put_unused_rows_before(std::initializer_list<std::string_view> names, int64_t unused, Call& call);

/// Declares and fills the arguments.
void expand(const Recipe& recipe, const Contract& contract, Call& call);

/// The height of the outputs, if the call can mark rows as padding.
std::optional<int64_t> padded_height(const Recipe& recipe, const Contract& contract);

/// Returns the recipe with the step's count of real rows. A step with other data also rotates the entries and
/// varies them.
Recipe at_step(const Recipe& recipe, const Step& step, const Contract& contract);

/// The recipe without the garbage in its padding, if it has any.
std::optional<Recipe> with_quiet_padding(const Recipe& recipe);

}  // namespace warpsift::sampler
