// The variants of a batch that the `graph`, `padding` and `batch` checks run, and the batch's traits.
#pragma once

#include <cstdint>
#include <optional>

#include "generators/dispatcher/common/recipe.hpp"
#include "model/case.hpp"
#include "model/contract.hpp"
#include "model/verdict.hpp"

namespace warpsift::dispatcher {

/// The batch's height, if its count of real rows reaches the target in device memory.
std::optional<int64_t> replayable_height(const Batch& batch, const Contract& contract);

/// The batch with a step's count of real rows and its variation of the data.
Batch batch_at_step(Batch batch, const Step& step);

/// The batch with harmless padding, if it has garbage anywhere.
std::optional<Batch> quiet_batch(Batch batch);

/// The ways in which the batch differs from the simplest one that the contract allows.
Traits batch_traits(const Batch& batch, const Contract& contract);

/// A batch of `height` copies of one real token.
Batch copies_of_token(const Batch& batch, int64_t token, int64_t height);

}  // namespace warpsift::dispatcher
