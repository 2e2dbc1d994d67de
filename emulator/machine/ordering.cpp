#include "emulator/machine/ordering.hpp"

#include <algorithm>

#include "emulator/machine/block.hpp"

namespace warpsift::emulator {
namespace {

void forget(Synchronised& state) {
  for (Knowledge* knowledge : {&state.acquired, &state.observed}) {
    if (knowledge->all != 0) *knowledge = {};
  }
  state.fenced_for_block = state.fenced_for_device = 0;
  state.waited_for_grid = false;
}

void raise_to(Clocks& clocks, std::span<const uint32_t> others) {
  for (size_t i = 0; i < others.size(); ++i) clocks[i] = std::max(clocks[i], others[i]);
}

}  // namespace

uint32_t Ordering::start() {
  nodes_.assign(1, {});
  clocks_.assign(1, 0);
  if (!flags_.empty()) flags_ = {};
  return ++now_;
}

void Ordering::start(Block& block) {
  warps_ = block.warps().size();
  forget(block.order);
  // The warps' clocks are all older than this, so they can stay as they are.
  block.order.started = block.order.seen = ++now_;
  for (Warp& warp : block.warps()) {
    forget(warp.order);
    warp.order.lanes_seen.clear();
    warp.order.snapshot = 0;
    warp.order.just_fenced = false;
  }
}

bool Ordering::follows(Warp& warp, const Stamp& earlier, bool coherent) {
  BlockOrder& block = warp.block->order;
  if (earlier.block() == warp.block->serial &&
      earlier.time < std::max(block.seen, warp.order.seen[earlier.warp()])) {
    return true;
  }
  return knows(block.acquired, earlier) || knows(warp.order.acquired, earlier) ||
         (coherent && (knows(block.observed, earlier) || knows(warp.order.observed, earlier)));
}

bool Ordering::follows(const Warp& warp, int lane, const Stamp& earlier) {
  const WarpOrder& order = warp.order;
  return (earlier.kind == Stamp::shuffled_read && earlier.time < order.shuffled) ||
         (!order.lanes_seen.empty() && earlier.time < order.lanes_seen[lane][earlier.thread() % warp_size]);
}

void Ordering::sync_lanes(Warp& warp, Mask members) {
  WarpOrder& order = warp.order;
  ++now_;
  if (members == warp.live) {
    order.seen[warp.index] = now_;
    return;
  }
  order.lanes_seen.resize(warp_size);
  Clocks joint{};
  for_each_lane(members, [&](int lane) {
    raise_to(joint, order.lanes_seen[lane]);
    joint[lane] = now_;
  });
  for_each_lane(members, [&](int lane) { order.lanes_seen[lane] = joint; });
}

void Ordering::shuffle(Warp& warp) { warp.order.shuffled = ++now_; }

void Ordering::sync_block(Block& block) {
  block.order.seen = ++now_;
  if (nodes_.size() == 1 && !block.warps()[0].grid->launch.dependent) return;
  bool fenced = false;
  for (Warp& warp : block.warps()) {
    learn(block.order, warp.order);
    forget(warp.order);
    fenced = fenced || warp.order.just_fenced;
  }
  for (Warp& warp : block.warps()) {
    warp.order.snapshot = 0;
    warp.order.just_fenced = fenced;
  }
}

void Ordering::arrive(Warp& warp, WarpOrder& barrier) {
  warp.order.seen[warp.index] = ++now_;
  raise_to(barrier.seen, warp.order.seen);
  learn(barrier, warp.order);
}

void Ordering::depart(Warp& warp, const WarpOrder& barrier) {
  raise_to(warp.order.seen, barrier.seen);
  learn(warp.order, barrier);
  warp.order.snapshot = 0;
}

void Ordering::fence(Warp& warp, bool block_scope) {
  WarpOrder& order = warp.order;
  if (!block_scope) {
    const Release observed = order.observed.all;
    if (observed != 0 || warp.block->order.observed.all != 0) {
      const Release before = order.acquired.all;
      learn(order.acquired, warp.block->order.observed.all);
      learn(order.acquired, observed);
      order.observed = {};
      if (order.acquired.all != before) order.snapshot = 0;
    }
  }
  order.fenced_for_block = release(warp);
  if (!block_scope) order.fenced_for_device = order.fenced_for_block;
  order.just_fenced = true;
}

void Ordering::read_flag(Warp& warp, uintptr_t address, uint8_t order) {
  // A kernel that reads a flag may be synchronising with the grid before it in its own way.
  warp.order.waited_for_grid |= (order & acquiring) != 0;
  if (flags_.empty()) return;
  const auto found = flags_.find(address);
  if (found == flags_.end()) return;
  const Flag& flag = found->second;
  WarpOrder& own = warp.order;
  const Release before = own.acquired.all;
  // The threads of a block share one L1 cache, so among them a flag needs no fence on the reader's side.
  if (flag.block == warp.block->serial) learn(own.acquired, flag.for_block);
  const bool acquires = (order & (acquiring | block_scoped)) == acquiring;
  learn(acquires ? own.acquired : own.observed, flag.for_device);
  if (own.acquired.all != before) own.snapshot = 0;
}

void Ordering::write_flag(Warp& warp, uintptr_t address, uint8_t order) {
  const BlockOrder& block = warp.block->order;
  const WarpOrder& own = warp.order;
  const Release released = (order & releasing) != 0 ? release(warp) : 0;
  if (released == 0 && own.fenced_for_block == 0 && block.fenced_for_block == 0) return;

  Flag& flag = flags_[address];
  if (flag.block != warp.block->serial) flag = {flag.for_device, 0, warp.block->serial};
  // A fence before a barrier counts for a flag that another thread sets after it, as in CUB and torch.
  const Release for_block = released != 0 ? released : join(own.fenced_for_block, block.fenced_for_block);
  const Release for_device = released != 0 && (order & block_scoped) == 0
                                 ? released
                                 : join(own.fenced_for_device, block.fenced_for_device);
  flag.for_block = join(flag.for_block, for_block);
  flag.for_device = join(flag.for_device, for_device);
}

Release Ordering::join(Release one, Release other) {
  if (one == 0 || one == other) return other;
  if (other == 0 || nodes_[one].parents[1] == other) return one;
  nodes_.push_back({now_, {one, other}});
  return static_cast<Release>(nodes_.size() - 1);
}

Release Ordering::release(Warp& warp) {
  WarpOrder& order = warp.order;
  if (order.snapshot != 0) return order.snapshot;
  const BlockOrder& block = warp.block->order;
  order.seen[warp.index] = ++now_;
  nodes_.push_back({now_,
                    {order.acquired.all, block.acquired.all},
                    warp.block->serial,
                    static_cast<uint32_t>(clocks_.size())});
  for (size_t i = 0; i < warps_; ++i) clocks_.push_back(std::max(order.seen[i], block.seen));
  return order.snapshot = static_cast<Release>(nodes_.size() - 1);
}

void Ordering::learn(Knowledge& knowledge, Release release) {
  if (release == 0 || release == knowledge.latest) return;
  knowledge.latest = release;
  knowledge.all = join(knowledge.all, release);
  knowledge.frontier.push_back(release);
  std::ranges::push_heap(knowledge.frontier);
}

void Ordering::learn(Synchronised& into, const Synchronised& from) {
  learn(into.acquired, from.acquired.all);
  learn(into.observed, from.observed.all);
  into.fenced_for_block = join(into.fenced_for_block, from.fenced_for_block);
  into.fenced_for_device = join(into.fenced_for_device, from.fenced_for_device);
  into.waited_for_grid |= from.waited_for_grid;
}

bool Ordering::knows(Knowledge& knowledge, const Stamp& earlier) {
  if (knowledge.all == 0) return false;
  const auto known = knowledge.by_block.find(earlier.block());
  if (known != knowledge.by_block.end() && earlier.time < known->second[earlier.warp()]) return true;

  // Nodes are numbered in order of time, and a release from before the access cannot publish it.
  std::vector<Release>& frontier = knowledge.frontier;
  while (!frontier.empty() && nodes_[frontier.front()].time > earlier.time) {
    std::ranges::pop_heap(frontier);
    const Node& node = nodes_[frontier.back()];
    frontier.pop_back();
    for (const Release parent : node.parents) {
      if (parent == 0 || !knowledge.visited.insert(parent).second) continue;
      frontier.push_back(parent);
      std::ranges::push_heap(frontier);
    }
    if (node.first_clock == 0) continue;
    Clocks& clocks = knowledge.by_block[node.block];
    raise_to(clocks, std::span(clocks_).subspan(node.first_clock, warps_));
    if (node.block == earlier.block() && earlier.time < clocks[earlier.warp()]) return true;
  }
  return false;
}

}  // namespace warpsift::emulator
