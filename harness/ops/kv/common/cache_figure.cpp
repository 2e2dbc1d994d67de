#include "harness/ops/kv/common/cache_figure.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reference/kv/write/reference.hpp"

namespace warpsift::kv {

Figure cache_figure(std::string_view half, const Pool& pool, std::span<const int64_t> slots,
                    int64_t wrong_slot, const std::function<bool(int64_t block, int64_t offset)>& changed) {
  const std::vector<int64_t> tokens = tokens_by_slot(pool, slots);
  const Window blocks = window_around(wrong_slot / pool.block_size, 6, pool.blocks);
  const Window offsets = window_around(wrong_slot % pool.block_size, 8, pool.block_size);

  Figure figure{fmt::format("The cache of {}, with the token that goes to each slot", half), {{"offset"}}};
  for (int64_t offset = offsets.first; offset < offsets.end; ++offset)
    figure.rows[0].cells.push_back({fmt::to_string(offset)});
  for (int64_t block = blocks.first; block < blocks.end; ++block) {
    Figure::Row& row = figure.rows.emplace_back(fmt::format("block {}", block));
    for (int64_t offset = offsets.first; offset < offsets.end; ++offset) {
      const int64_t slot = block * pool.block_size + offset;
      const int64_t token = tokens[slot];
      const bool written = changed(block, offset);
      if (token >= 0) {
        row.cells.push_back({fmt::format("{}{}", token, written ? "" : ", unwritten"),
                             slot == wrong_slot ? Mark::wrong : Mark::strong});
      } else if (token == set_aside) {
        row.cells.push_back({"reserved", slot == wrong_slot ? Mark::wrong : Mark::faint});
      } else if (token == untouched && written) {
        row.cells.push_back({"clobbered", Mark::wrong});
      } else {
        row.cells.push_back({token == untouched ? "-" : "dummy", Mark::faint});
      }
    }
  }
  return figure;
}

}  // namespace warpsift::kv
