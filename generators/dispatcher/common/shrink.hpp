#pragma once

#include <functional>

#include "generators/dispatcher/common/recipe.hpp"
#include "model/contract.hpp"

namespace warpsift::dispatcher {

/// Runs every pass once: features off, sizes down, then explicit ids and values, made plain one by one.
void shrink_batch(Batch start, const Contract& contract,
                  const std::function<bool(const Batch&)>& still_fails);

}  // namespace warpsift::dispatcher
