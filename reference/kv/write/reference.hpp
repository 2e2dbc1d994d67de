// The reference of kv.write.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "reference/kv/common/pool.hpp"

namespace warpsift::kv {

/// A slot that must hold what it held before.
inline constexpr int64_t untouched = -1;
/// A slot that may hold anything.
inline constexpr int64_t unspecified = -2;
/// A slot that must stay as it was, or at least finite, although padding tokens point to it.
inline constexpr int64_t set_aside = -3;

/// For each slot of the pool: the token that it must hold after the write, or one of the marks above.
///
/// `slots` has the slot of each real token, or -1. Those that the pool keeps are distinct.
std::vector<int64_t> tokens_by_slot(const Pool& pool, std::span<const int64_t> slots);

}  // namespace warpsift::kv
