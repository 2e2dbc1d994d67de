// nvcc turns `if (thread == 0 && shared_value > 0)` into a load by every thread and a logical and, because a
// load from a fixed shared address cannot fault. The source has no race there, so the detector must not see
// such a load. It is recognised by where its value goes within its block: into a choice that something else
// decides, and into nothing that has an effect.
#include <algorithm>
#include <set>
#include <span>

#include "emulator/decoder/code.hpp"
#include "emulator/instructions/memory_order.hpp"
#include "emulator/instructions/shared_handlers.hpp"

namespace warpsift::emulator {
namespace {

/// Whether an op may discard what depends on the load, on grounds that do not.
bool may_discard(const Op& op, const std::set<Slot>& dependents) {
  if (op.run == select_handler(ptx::b32) || op.run == select_handler(ptx::b64))
    return !dependents.contains(op.slot[3]);
  const bool logical = op.run == predicate_handler("and") || op.run == predicate_handler("or");
  return logical && dependents.contains(op.slot[1]) != dependents.contains(op.slot[2]);
}

/// `later` are the ops between the load of `value` and the end of its block.
bool looks_speculative(Slot value, std::span<const Op> later) {
  std::set<Slot> dependents{value};
  bool discarded = false;
  for (const Op& op : later) {
    bool depends = false;
    for_each_read(op, [&](Slot slot) { depends = depends || dependents.contains(slot); });
    if (!depends) continue;
    if (!op.pure) return false;
    if (may_discard(op, dependents)) {
      discarded = true;
    } else {
      dependents.insert(op.slot[0]);
    }
  }
  return discarded;
}

}  // namespace

void mark_speculative_loads(Code& code) {
  for (BasicBlock& block : code.blocks) {
    for (auto op = block.ops.begin(); op != block.ops.end(); ++op) {
      const bool fixed = op->loads && op->space == ptx::Space::shared && is_constant(op->slot[op->results]);
      if (!fixed || op->mode != weak_order) continue;
      const auto is_speculative = [&](Slot value) {
        return looks_speculative(value, {op + 1, block.ops.end()});
      };
      if (std::any_of(op->slot.begin(), op->slot.begin() + op->results, is_speculative))
        op->mode = speculative_order;
    }
  }
}

}  // namespace warpsift::emulator
