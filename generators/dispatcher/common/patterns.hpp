// Expands the named patterns of a recipe. Saved cases depend on these bits: they never change.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "generators/dispatcher/common/recipe.hpp"

namespace warpsift::dispatcher {

/// The expert of every pair, as if all rows were real.
std::vector<int64_t> chosen_experts(const Batch& batch);

/// For each of the model's experts, its number on this rank, or -1.
std::vector<int64_t> local_numbers(const Batch& batch);

/// The local expert of every pair, or -1 if it is not routed to this rank, as if all rows were real.
std::vector<int64_t> local_choices(const Batch& batch);

/// The id in the model of one of this rank's experts.
int64_t global_expert(const Batch& batch, int64_t local);

/// Row `row` of `batch.rows`, before it is rounded to the dtype.
void row_values(const Batch& batch, int64_t row, std::span<float> values);

/// The `top_k` weights of a token.
void token_weights(const Batch& batch, int64_t token, std::span<float> weights);

/// Replaces a row's values with the garbage that padding holds. Stale values stay as they are.
void replace_with_garbage(GarbageValues garbage, std::span<float> values);

/// The values that an index in padding may take.
struct IndexGarbage {
  int64_t masked;  ///< The harmless value.
  int64_t stale;   ///< A plausible one.
  int64_t bound;   ///< Plausible values are below it.
};

/// The index that the batch's padding holds at `place`.
int64_t garbage_index(const Batch& batch, int64_t place, IndexGarbage garbage);

}  // namespace warpsift::dispatcher
