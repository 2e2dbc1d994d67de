// Orders the basic blocks. The interpreter runs the lanes at the lowest op first. So in a topological order
// with every loop in one piece, lanes that are ahead wait for the others at the first op that both reach.
#include <algorithm>

#include "emulator/decoder/code.hpp"

namespace warpsift::emulator {
namespace {

/// Tarjan's strongly connected components of a region, without the edges that lead back to its header.
class Components {
 public:
  Components(const Code& code, const std::vector<BlockId>& region, BlockId header)
      : code_(code), header_(header) {
    for (const BlockId block : region) number_[block] = unvisited;
    visit(header);
    std::ranges::reverse(found);
  }

  /// In topological order. Each starts with the block by which it was entered.
  std::vector<std::vector<BlockId>> found;

 private:
  static constexpr int unvisited = 0;
  static constexpr int finished = INT32_MAX;

  int visit(BlockId block) {
    const int own = number_[block] = ++visited_;
    const auto depth = static_cast<ptrdiff_t>(stack_.size());
    stack_.push_back(block);
    int lowest = own;
    // The successor that is visited last comes first, which keeps the compiler's fall-through.
    for (const BlockId successor : {code_.blocks[block].taken, code_.blocks[block].next}) {
      const auto entry = number_.find(successor);
      if (successor == header_ || entry == number_.end()) continue;
      lowest = std::min(lowest, entry->second == unvisited ? visit(successor) : entry->second);
    }
    if (lowest == own) {
      found.emplace_back(stack_.begin() + depth, stack_.end());
      stack_.erase(stack_.begin() + depth, stack_.end());
      for (const BlockId member : found.back()) number_[member] = finished;
    }
    return lowest;
  }

  const Code& code_;
  BlockId header_;
  std::map<BlockId, int> number_;
  std::vector<BlockId> stack_;
  int visited_ = 0;
};

bool leads_to(const BasicBlock& block, BlockId target) {
  return block.taken == target || block.next == target;
}

/// Sends all back edges through the loop's end, so that no lane starts the next iteration early.
void add_latch(Code& code, const std::vector<BlockId>& loop, std::vector<BlockId>& order) {
  const BlockId header = loop.front();
  const auto is_early = [&](BlockId block) {
    return block != order.back() && leads_to(code.blocks[block], header);
  };
  if (std::ranges::none_of(loop, is_early)) return;
  const BlockId latch = code.add_block();
  code.blocks[latch].next = header;
  for (const BlockId member : loop) {
    BasicBlock& block = code.blocks[member];
    if (block.taken == header) block.taken = latch;
    if (block.next == header) block.next = latch;
  }
  order.push_back(latch);
}

void order_region(Code& code, const std::vector<BlockId>& region, std::vector<BlockId>& order) {
  const Components components(code, region, region.front());
  for (const std::vector<BlockId>& component : components.found) {
    if (component.size() == 1) {
      order.push_back(component.front());
    } else {
      order_region(code, component, order);
      add_latch(code, component, order);
    }
  }
}

}  // namespace

std::vector<BlockId> order_blocks(Code& code) {
  std::vector<BlockId> all(code.blocks.size());
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<BlockId>(i);
  std::vector<BlockId> order;
  order_region(code, all, order);
  return order;
}

void link_blocks(const Code& code, const std::vector<BlockId>& order, Program& program) {
  std::vector<Op>& ops = program.ops;
  program.flow.resize(code.blocks.size());
  std::vector<int64_t> start(code.blocks.size());
  for (size_t i = 0; i < order.size(); ++i) {
    const BasicBlock& block = code.blocks[order[i]];
    const BlockId following = i + 1 < order.size() ? order[i + 1] : no_block;
    start[order[i]] = static_cast<int64_t>(ops.size());
    ops.insert(ops.end(), block.ops.begin(), block.ops.end());
    FlowBlock& flow = program.flow[order[i]];
    flow.lines = block.lines;
    BlockId next = block.next;
    if (block.taken != no_block) {
      BlockId taken = block.taken;
      if (taken == following) {
        std::swap(taken, next);
        ops.back().guard_negated = !ops.back().guard_negated;
      }
      ops.back().immediate = taken;
      flow.branch = static_cast<int32_t>(ops.size() - 1);
      flow.taken = taken;
    }
    flow.next = next;
    if (next != no_block && next != following) {
      ops.push_back(
          {.flow = Flow::jump, .site = ops.empty() ? uint16_t{0} : ops.back().site, .immediate = next});
    }
  }
  for (Op& op : ops) {
    if (op.flow == Flow::branch || op.flow == Flow::jump) op.immediate = start[op.immediate];
  }
}

}  // namespace warpsift::emulator
