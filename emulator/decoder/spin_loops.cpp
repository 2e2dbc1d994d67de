// The scheduler knows a spin-wait by its volatile or atomic reads. One that is built on a cache hint, such as
// __ldcg, has neither, but gives itself away by loading from one address over and over.
#include <algorithm>
#include <span>

#include "emulator/decoder/code.hpp"
#include "emulator/instructions/memory_order.hpp"

namespace warpsift::emulator {

void mark_spin_loops(Code& code) {
  for (size_t id = 0; id < code.blocks.size(); ++id) {
    BasicBlock& block = code.blocks[id];
    if (block.taken != static_cast<BlockId>(id)) continue;
    for (Op& load : block.ops) {
      if (!load.loads || load.space == ptx::Space::shared) continue;
      const auto moves_address = [&](const Op& op) {
        return std::ranges::count(std::span(op.slot).first(op.results), load.slot[load.results]) != 0;
      };
      if (std::ranges::none_of(block.ops, moves_address)) load.mode = strong_order;
    }
  }
}

}  // namespace warpsift::emulator
