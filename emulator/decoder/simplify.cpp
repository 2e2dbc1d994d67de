// nvcc leaves constants, copies and unused results for ptxas to remove. Here each would cost an op per warp.
#include <algorithm>

#include "emulator/decoder/code.hpp"
#include "emulator/instructions/shared_handlers.hpp"

namespace warpsift::emulator {
namespace {

std::vector<int> count_writes(const Code& code) {
  std::vector<int> writes(code.registers.size());
  for (const BasicBlock& block : code.blocks) {
    for (const Op& op : block.ops) {
      for (int i = 0; i < op.results; ++i) ++writes[op.slot[i] / 2];
    }
  }
  return writes;
}

bool is_copy(const Op& op) {
  return op.flow == Flow::plain && (op.run == copy_handler(ptx::b32) || op.run == copy_handler(ptx::b64) ||
                                    op.run == copy_handler(ptx::pred));
}

/// Replaces a register that is written once, by a copy, with its source. The source must be a constant, or be
/// written once and earlier in the same block, so that the two always change together.
void forward_copies(Code& code) {
  const std::vector<int> writes = count_writes(code);
  std::vector<Slot> replacement(code.registers.size());
  for (size_t i = 0; i < replacement.size(); ++i) replacement[i] = static_cast<Slot>(2 * i);
  std::vector<const BasicBlock*> written_in(code.registers.size());
  std::vector<const BasicBlock*> read_in(code.registers.size());

  for (const BasicBlock& block : code.blocks) {
    for (const Op& op : block.ops) {
      for_each_read(op, [&](Slot slot) { read_in[slot / 2] = &block; });
      const Slot to = op.slot[0];
      const Slot from = op.slot[1];
      // A read earlier in the block needs the value of the previous iteration.
      if (is_copy(op) && writes[to / 2] == 1 && read_in[to / 2] != &block) {
        if (is_constant(from)) {
          replacement[to / 2] = from;
        } else if (writes[from / 2] == 1 && written_in[from / 2] == &block) {
          replacement[to / 2] = replacement[from / 2];
        }
      }
      for (int i = 0; i < op.results; ++i) written_in[op.slot[i] / 2] = &block;
    }
  }
  for (BasicBlock& block : code.blocks) {
    for (Op& op : block.ops) for_each_read(op, [&](Slot& slot) { slot = replacement[slot / 2]; });
  }
}

void drop_dead_ops(Code& code) {
  std::vector<int> reads(code.registers.size());
  for (const BasicBlock& block : code.blocks) {
    for (const Op& op : block.ops) for_each_read(op, [&](Slot slot) { ++reads[slot / 2]; });
  }
  const auto is_dead = [&](const Op& op) { return op.pure && op.results == 1 && reads[op.slot[0] / 2] == 0; };
  for (auto block = code.blocks.rbegin(); block != code.blocks.rend(); ++block) {
    std::vector<Op> kept;
    for (auto op = block->ops.rbegin(); op != block->ops.rend(); ++op) {
      if (is_dead(*op)) {
        for_each_read(*op, [&](Slot slot) { --reads[slot / 2]; });
      } else {
        kept.push_back(*op);
      }
    }
    block->ops.assign(kept.rbegin(), kept.rend());
  }
}

}  // namespace

void simplify(Code& code) {
  forward_copies(code);
  drop_dead_ops(code);
}

}  // namespace warpsift::emulator
