// Classifies loads by the code around them, for the race detector and the scheduler.
#include <algorithm>
#include <span>

#include "emulator/decoder/code.hpp"

namespace warpsift::emulator {
namespace {

/// The scheduler recognises a spin-wait by its volatile or atomic reads. One that is built on a cache hint,
/// such as __ldcg, has neither, so a load from a fixed address in a one-block loop counts as polling too.
void mark_spin_waits(Code& code) {
  for (size_t id = 0; id < code.blocks.size(); ++id) {
    BasicBlock& block = code.blocks[id];
    if (block.taken != static_cast<BlockId>(id)) continue;
    for (Op& load : block.ops) {
      if (!load.loads || load.space == ptx::Space::shared) continue;
      const auto moves_address = [&](const Op& op) {
        return std::ranges::count(std::span(op.slot).first(op.results), load.slot[load.results]) != 0;
      };
      if (std::ranges::any_of(block.ops, moves_address)) continue;
      load.order |= (load.order & uncached) != 0 ? polling | strong : polling;
    }
  }
}

/// A shuffle orders no memory, but it does wait for the loads whose values it takes.
void mark_shuffled_loads(Code& code, std::span<Op* const> ops) {
  std::vector<bool> reaches_shuffle(code.registers.size());
  for (bool changed = true; changed;) {
    changed = false;
    for (auto op = ops.rbegin(); op != ops.rend(); ++op) {
      const auto is_needed = [&](Slot slot) { return reaches_shuffle[slot / 2]; };
      const bool needed = std::ranges::any_of(std::span((*op)->slot).first((*op)->results), is_needed);
      if (!needed && (*op)->flow != Flow::collective) continue;
      if ((*op)->loads) (*op)->order |= shuffled;
      for_each_read(**op, [&](Slot slot) {
        changed = changed || !reaches_shuffle[slot / 2];
        reaches_shuffle[slot / 2] = true;
      });
    }
  }
}

/// Looking at a word before updating it atomically, as in `if (x > *top) atomicMax(top, x)`, is harmless.
void mark_peeks(std::span<Op* const> ops) {
  constexpr size_t reach = 200;
  for (size_t i = 0; i < ops.size(); ++i) {
    const Op& update = *ops[i];
    if (!update.updates) continue;
    for (size_t j = i; j-- > i - std::min(i, reach) && ops[j]->flow != Flow::barrier;) {
      Op& load = *ops[j];
      if (load.loads && load.slot[load.results] == update.slot[1] && load.immediate == update.immediate)
        load.order |= peeking;
    }
  }
}

}  // namespace

void classify_loads(Code& code, const std::vector<BlockId>& order) {
  std::vector<Op*> ops;
  for (const BlockId id : order) {
    for (Op& op : code.blocks[id].ops) ops.push_back(&op);
  }
  mark_spin_waits(code);
  mark_shuffled_loads(code, ops);
  mark_peeks(ops);
}

}  // namespace warpsift::emulator
