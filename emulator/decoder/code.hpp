// The intermediate form of a kernel between PTX and a Program: basic blocks of ops on virtual registers.
#pragma once

#include <map>

#include "emulator/machine/program.hpp"

namespace warpsift::emulator {

/// An index into Code::blocks.
using BlockId = int32_t;
inline constexpr BlockId no_block = -1;

/// A straight run of ops.
struct BasicBlock {
  std::vector<Op> ops;  ///< The last is the branch, if `taken` is set.
  BlockId taken = no_block;
  BlockId next = no_block;  ///< The fall-through successor, or no_block after an exit.
  std::vector<ptx::SourceLine> lines;
};

/// A register before allocation. Its Slot is twice its index.
struct VirtualRegister {
  uint32_t bytes = 0;  ///< The size of its row.
  /// A temporary is dead outside one PTX instruction, so even a guarded write starts its lifetime.
  bool temporary = false;
};

/// The code of a kernel, with its calls inlined. Block 0 is the entry.
class Code {
 public:
  explicit Code(Program& program);

  Slot add_register(ptx::Type type, bool temporary);

  /// Returns a constant row that holds `bits` in every lane.
  Slot constant(uint64_t bits, ptx::Type type);

  BlockId add_block();

  /// Falls through to `block`, and appends to that from now on.
  void continue_in(BlockId block);

  Op& append(const Op& op);

  /// Ends the block with a branch of the lanes that pass the op's guard.
  void branch(Op op, BlockId target);

  /// Ends the block with a jump; to no_block after an exit.
  void jump(BlockId target);

  /// Notes that the block has code of this line.
  void note_line(ptx::SourceLine line);

  std::vector<Op>& current_ops() { return blocks[current_].ops; }

  std::vector<BasicBlock> blocks;
  std::vector<VirtualRegister> registers;

 private:
  Program& program_;
  BlockId current_ = 0;
  std::map<std::pair<uint64_t, bool>, Slot> constants_;
};

/// Calls `visit` with a reference to each register slot that the op reads.
template <class O, class Visit>
void for_each_read(O& op, Visit visit) {
  for (int i = op.results; i < Op::max_slots; ++i) {
    if (!is_constant(op.slot[i])) visit(op.slot[i]);
  }
  if (!is_constant(op.guard)) visit(op.guard);
}

/// Orders the reachable blocks so that only loops branch backwards, each from its very end.
std::vector<BlockId> order_blocks(Code& code);

/// Replaces registers that only ever hold a constant or a copy, and drops ops whose results nothing reads.
void simplify(Code& code);

/// Marks the loads that may be spin-waits, go into a shuffle or precede an atomic update.
void classify_loads(Code& code, const std::vector<BlockId>& order);

/// Packs the registers into few rows, so that a block's warps stay in the cache, and rewrites the slots.
void allocate_registers(Code& code, const std::vector<BlockId>& order, Program& program);

/// Joins the blocks into the program's one sequence of ops, and gives it their flow graph.
void link_blocks(const Code& code, const std::vector<BlockId>& order, Program& program);

}  // namespace warpsift::emulator
