// Collective ops (shuffles, votes, __syncwarp) whose lanes arrive at different times. Since Volta they may
// even arrive at different instructions, as long as those are of one kind and name the same lanes.
#include <cstring>

#include "emulator/machine/block.hpp"
#include "emulator/machine/messages.hpp"

namespace warpsift::emulator {
namespace {

Slot scratch_slot(int slot) { return static_cast<Slot>(2 * sizeof(Row) * static_cast<size_t>(slot)); }

void copy_lanes(const Warp& warp, Slot to, Slot from, Mask lanes, size_t bytes) {
  for_each_lane(lanes, [&](int lane) {
    std::memcpy(warp.row<std::byte>(to) + lane * bytes, warp.row<std::byte>(from) + lane * bytes, bytes);
  });
}

Mask members_of(const Op& op, const Warp& warp, int lane) {
  return (warp.row<Mask>(op.slot[collective_members])[lane] & warp.live) | Mask{1} << lane;
}

bool waits_at(const Path& path, const Op& kind) {
  return path.state == Path::at_collective && path.op->run == kind.run;
}

/// The waiting lanes that name exactly `members` in an op like `kind`.
Mask arrived(const Warp& warp, const Op& kind, Mask members) {
  Mask lanes = 0;
  for (int i = 0; i < warp.path_count; ++i) {
    const Path& path = warp.paths[i];
    if (!waits_at(path, kind)) continue;
    for_each_lane(path.lanes, [&](int lane) {
      if (members_of(*path.op, warp, lane) == members) lanes |= Mask{1} << lane;
    });
  }
  return lanes;
}

/// Gathers the lanes' operands into scratch rows, runs the op once and hands out the results.
void meet(Warp& warp, const Op& kind, Mask members) {
  Op joint = kind;
  for (int slot = 0; slot < Op::max_slots; ++slot) joint.slot[slot] = scratch_slot(slot);

  const int path_count = warp.path_count;
  for (int i = 0; i < path_count; ++i) {
    const Op& op = *warp.paths[i].op;
    const Mask lanes = warp.paths[i].lanes & members;
    for (int slot = collective_a; slot <= collective_members; ++slot) {
      copy_lanes(warp, joint.slot[slot], op.slot[slot], lanes, slot == collective_a && op.wide ? 8 : 4);
    }
  }
  run_collective(joint, warp, members);

  for (int i = 0; i < path_count; ++i) {
    Path& path = warp.paths[i];
    const Op& op = *path.op;
    const Mask lanes = path.lanes & members;
    if (lanes == 0) continue;
    copy_lanes(warp, op.slot[collective_result], joint.slot[collective_result], lanes, 4);
    warp.set_predicate(op.slot[collective_predicate], lanes,
                       warp.predicate(joint.slot[collective_predicate]));
    path.lanes &= ~lanes;
    (path.lanes == 0 ? path : warp.paths[warp.path_count++]) = {&op + 1, lanes, Path::ready};
  }
}

}  // namespace

void run_collective(const Op& op, Warp& warp, Mask lanes) {
  const Mask* const masks = warp.row<Mask>(op.slot[collective_members]);
  if (!is_constant(op.slot[collective_members]) || (lanes & ~masks[0]) != 0) {
    for (Mask left = lanes; left != 0;) {
      const int leader = first_lane(left);
      if ((masks[leader] >> leader & 1) == 0) fail_outside_mask(warp, leader, op, masks[leader]);
      for_each_lane(masks[leader] & lanes, [&](int lane) {
        if (((masks[lane] ^ masks[leader]) & warp.live) != 0) fail_other_mask(warp, leader, op, lane, masks);
      });
      left &= ~masks[leader];
    }
  }
  op.run(op, warp, lanes);
  warp.grid->races.ordering.shuffle(warp);
}

bool members_present(const Op& op, const Warp& warp, Mask arrived) {
  Mask named = 0;
  for_each_lane(arrived, [&](int lane) { named |= members_of(op, warp, lane); });
  return (named & ~arrived) == 0;
}

bool meet_at_collectives(Warp& warp) {
  for (int i = 0; i < warp.path_count; ++i) {
    Path& path = warp.paths[i];
    if (path.state != Path::at_collective) continue;
    if (members_present(*path.op, warp, path.lanes)) {
      path.state = Path::ready;
      return true;
    }
    for (Mask lanes = path.lanes; lanes != 0;) {
      const Mask members = members_of(*path.op, warp, first_lane(lanes));
      if (arrived(warp, *path.op, members) == members) {
        meet(warp, *path.op, members);
        return true;
      }
      lanes &= ~members;
    }
  }
  return false;
}

}  // namespace warpsift::emulator
