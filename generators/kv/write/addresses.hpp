#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "generators/kv/write/recipe.hpp"

namespace warpsift::kv {

/// Where the tokens of a kv.write case go, in each form that a target may ask for.
struct Addresses {
  // Each of these has one element for each token.
  std::vector<int64_t> slots;
  std::vector<int64_t> block_ids;
  std::vector<int64_t> block_offsets;
  std::vector<int64_t> batch_indices;
  std::vector<int64_t> positions;

  // The page table. It is the same for every count of real tokens, as its shapes must be in a CUDA graph.
  std::vector<int64_t> page_ids;
  std::vector<int64_t> page_indptr;
  std::vector<int64_t> last_page_lengths;

  std::optional<int64_t> dummy_block;
  std::optional<int64_t> reserved_slot;
};

/// Expands a valid recipe's addresses, with its blocks numbered from `first_block`. Saved cases depend on the
/// result: it never changes.
Addresses addresses_of(const WriteRecipe& recipe, int64_t first_block = 0);

}  // namespace warpsift::kv
