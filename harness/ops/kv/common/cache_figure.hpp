// The picture of a cache after a write.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "model/detail.hpp"
#include "reference/kv/common/pool.hpp"

namespace warpsift::kv {

/// The slots around `wrong_slot`, each with the token that goes there. `slots` are those of the real tokens.
Figure cache_figure(std::string_view half, const Pool& pool, std::span<const int64_t> slots,
                    int64_t wrong_slot, const std::function<bool(int64_t block, int64_t offset)>& changed);

}  // namespace warpsift::kv
