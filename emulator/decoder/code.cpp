#include "emulator/decoder/code.hpp"

namespace warpsift::emulator {

Code::Code(Program& program) : blocks(1), program_(program) {
  constants_[{0, false}] = constant(0, ptx::b64);  // That is zero_slot.
}

Slot Code::add_register(ptx::Type type, bool temporary) {
  const size_t bytes = type == ptx::pred ? sizeof(Mask) : type.bits > 32 ? 2 * sizeof(Row) : sizeof(Row);
  registers.push_back({static_cast<uint32_t>(bytes), temporary});
  return static_cast<Slot>(2 * (registers.size() - 1));
}

Slot Code::constant(uint64_t bits, ptx::Type type) {
  const bool wide = type.bits > 32;
  const auto low = static_cast<uint32_t>(bits);
  const auto high = wide ? static_cast<uint32_t>(bits >> 32) : low;
  const auto slot = static_cast<Slot>(program_.constants.size() * sizeof(Row) + 1);
  const auto [entry, added] = constants_.try_emplace({wide ? bits : low, wide}, slot);
  if (added) {
    Row row{};
    for (int i = 0; i < warp_size; ++i) row.words[i] = i % 2 == 0 ? low : high;
    program_.constants.insert(program_.constants.end(), wide ? 2 : 1, row);
  }
  return entry->second;
}

BlockId Code::add_block() {
  blocks.emplace_back();
  return static_cast<BlockId>(blocks.size() - 1);
}

void Code::continue_in(BlockId block) {
  blocks[current_].next = block;
  current_ = block;
}

Op& Code::append(const Op& op) { return current_ops().emplace_back(op); }

void Code::note_line(ptx::SourceLine line) {
  std::vector<ptx::SourceLine>& lines = blocks[current_].lines;
  if (lines.empty() || lines.back() != line) lines.push_back(line);
}

void Code::branch(Op op, BlockId target) {
  op.flow = Flow::branch;
  append(op);
  blocks[current_].taken = target;
  continue_in(add_block());
}

void Code::jump(BlockId target) {
  blocks[current_].next = target;
  current_ = add_block();
}

}  // namespace warpsift::emulator
