#include "reference/kv/write/reference.hpp"

#include <algorithm>

namespace warpsift::kv {

std::vector<int64_t> tokens_by_slot(const Pool& pool, std::span<const int64_t> slots) {
  std::vector<int64_t> tokens(pool.slots(), untouched);
  if (pool.dummy_block) {
    std::fill_n(tokens.begin() + *pool.dummy_block * pool.block_size, pool.block_size, unspecified);
  }
  if (pool.reserved_slot) tokens[*pool.reserved_slot] = set_aside;
  for (int64_t token = 0; token < std::ssize(slots); ++token) {
    if (pool.keeps(slots[token])) tokens[slots[token]] = token;
  }
  return tokens;
}

}  // namespace warpsift::kv
