// The picture of a padded batch and its routing.
#pragma once

#include "generators/dispatcher/common/recipe.hpp"
#include "harness/run/call.hpp"
#include "model/contract.hpp"
#include "model/detail.hpp"
#include "reference/dispatcher/permute/reference.hpp"

namespace warpsift::dispatcher {

/// Each row's experts, and how many of its pairs the reference and the target put in buckets.
Figure batch_figure(const Batch& batch, const Contract& contract, const Call& call, const Buckets& buckets);

}  // namespace warpsift::dispatcher
