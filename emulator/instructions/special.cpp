// The special registers, such as %tid.x and %laneid.
#include <fmt/format.h>

#include <unordered_map>

#include "emulator/instructions/shared_handlers.hpp"
#include "emulator/machine/cluster.hpp"
#include "emulator/machine/lanes.hpp"

namespace warpsift::emulator {
namespace {

/// A register that has one value for the whole warp.
template <class F>
constexpr Handler per_warp(F /*value*/) {
  return [](const Op& op, Warp& warp, Mask lanes) {
    const auto value = F{}(warp);
    write_row<std::remove_const_t<decltype(value)>>(warp, op.slot[0], lanes, [=](int) { return value; });
  };
}

/// A register that depends only on the lane.
template <class F>
constexpr Handler per_lane(F /*value*/) {
  return [](const Op& op, Warp& warp, Mask lanes) { write_row<uint32_t>(warp, op.slot[0], lanes, F{}); };
}

template <uint32_t Dim3::*axis>
void thread_position(const Op& op, Warp& warp, Mask lanes) {
  const Dim3 extents = warp.grid->launch.block;
  const Dim3 first = extents.position(warp.thread(0));
  if (first.x + warp_size <= extents.x) {
    write_row<uint32_t>(warp, op.slot[0], lanes,
                        [=](int lane) { return first.*axis + (axis == &Dim3::x ? lane : 0); });
  } else {
    for_each_lane(lanes, [&](int lane) {
      warp.row<uint32_t>(op.slot[0])[lane] = extents.position(warp.thread(lane)).*axis;
    });
  }
}

using Table = std::unordered_map<std::string, Handler>;

template <uint32_t Dim3::*axis>
void add_axis(Table& table, const std::string& suffix) {
  table["%tid" + suffix] = thread_position<axis>;
  table["%ntid" + suffix] = per_warp([](const Warp& warp) { return warp.grid->launch.block.*axis; });
  table["%ctaid" + suffix] = per_warp([](const Warp& warp) { return warp.block->position.*axis; });
  table["%nctaid" + suffix] = per_warp([](const Warp& warp) { return warp.grid->launch.grid.*axis; });
  table["%clusterid" + suffix] =
      per_warp([](const Warp& warp) { return warp.block->cluster->position.*axis; });
  table["%nclusterid" + suffix] =
      per_warp([](const Warp& warp) { return warp.grid->launch.clusters().*axis; });
  table["%cluster_ctaid" + suffix] =
      per_warp([](const Warp& warp) { return warp.grid->launch.cluster.position(warp.block->rank).*axis; });
  table["%cluster_nctaid" + suffix] =
      per_warp([](const Warp& warp) { return warp.grid->launch.cluster.*axis; });
}

Table make_table() {
  Table table = {
      {"%laneid", per_lane([](int lane) { return static_cast<uint32_t>(lane); })},
      {"%lanemask_eq", per_lane([](int lane) { return lane_bits<Mask>[lane]; })},
      {"%lanemask_lt", per_lane([](int lane) { return lane_bits<Mask>[lane] - 1; })},
      {"%lanemask_le", per_lane([](int lane) { return 2 * lane_bits<Mask>[lane] - 1; })},
      {"%lanemask_gt", per_lane([](int lane) { return 0 - 2 * lane_bits<Mask>[lane]; })},
      {"%lanemask_ge", per_lane([](int lane) { return 0 - lane_bits<Mask>[lane]; })},
      {"%warpid", per_warp([](const Warp& warp) { return warp.index; })},
      {"%cluster_ctarank", per_warp([](const Warp& warp) { return warp.block->rank; })},
      {"%cluster_nctarank",
       per_warp([](const Warp& warp) { return static_cast<uint32_t>(warp.grid->launch.cluster.volume()); })},
      {"%smid",
       per_warp([](const Warp& warp) { return warp.block->position.x % warp.grid->launch.multiprocessors; })},
      {"%nsmid", per_warp([](const Warp& warp) { return warp.grid->launch.multiprocessors; })},
      {"%dynamic_smem_size",
       per_warp([](const Warp& warp) { return warp.grid->launch.dynamic_shared_bytes; })},
      {"%total_smem_size", per_warp([](const Warp& warp) {
         return warp.grid->launch.dynamic_shared_bytes + warp.grid->program.static_shared_bytes;
       })},
      // Cooperative groups find the grid's barrier here.
      {"%envreg1", per_warp([](const Warp& warp) {
         return static_cast<uint32_t>(warp.grid->launch.grid_barrier >> 32);
       })},
      {"%envreg2",
       per_warp([](const Warp& warp) { return static_cast<uint32_t>(warp.grid->launch.grid_barrier); })},
  };
  add_axis<&Dim3::x>(table, ".x");
  add_axis<&Dim3::y>(table, ".y");
  add_axis<&Dim3::z>(table, ".z");
  return table;
}

std::optional<uint64_t> fixed_value(std::string_view name) {
  if (name == "WARP_SZ") return warp_size;
  if (name == "%nwarpid") return 64;
  if (name == "%gridid") return 1;
  return std::nullopt;
}

/// Time is the number of steps so far, which keeps runs repeatable.
void read_clock(const Op& op, Warp& warp, Mask lanes) {
  ++warp.polls;
  const uint64_t now = ++warp.grid->steps;
  write_row<uint64_t>(warp, op.slot[0], lanes, [=](int) { return now; });
}

}  // namespace

Slot special_register(Decoding& decoding, std::string_view name, ptx::Type type) {
  if (const std::optional<uint64_t> value = fixed_value(name)) return decoding.constant(*value, type);
  if (name == "%clock" || name == "%clock64" || name == "%globaltimer" || name == "%globaltimer_lo") {
    const Slot time = decoding.computed(read_clock, ptx::b64, {});
    return type.bits == 64 ? time : decoding.computed(truncate_handler(), ptx::b32, {time});
  }
  static const Table table = make_table();
  const auto found = table.find(std::string(name));
  if (found == table.end() || type == ptx::pred) unsupported(fmt::format("the operand {} is unknown", name));
  const Slot value = decoding.computed(found->second, ptx::b32, {});
  return type.bits == 64 ? decoding.computed(extend_handler(false), ptx::b64, {value}) : value;
}

}  // namespace warpsift::emulator
