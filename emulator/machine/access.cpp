#include "emulator/machine/access.hpp"

#include <fmt/format.h>

#include "emulator/machine/cluster.hpp"
#include "emulator/machine/lanes.hpp"
#include "emulator/machine/messages.hpp"

namespace warpsift::emulator {
namespace {

using ptx::Space;

/// An allocation, shared array or frame, as generic addresses. It has no bytes if the address hit none.
struct Extent {
  uint64_t begin = 0;
  uint64_t bytes = 0;
  uintptr_t host = 0;
  Space space = Space::global;
  const Region* region = nullptr;
};

/// The parts of a shared address.
struct SharedPlace {
  uint32_t begin;
  uint32_t window;
  uint32_t rank;
};

SharedPlace shared_place_of(const Warp& warp, uint64_t generic) {
  // Each window reaches as far below its array as above, so that an underrun is reported for that array.
  constexpr uint32_t window_bytes = 1U << SharedArray::window_bits;
  const uint32_t begin = (static_cast<uint32_t>(generic) + window_bytes / 2) & (0 - window_bytes);
  const uint32_t named = begin >> SharedArray::rank_shift;
  return {begin, (begin - (named << SharedArray::rank_shift)) / window_bytes,
          named == 0 ? warp.block->rank : named - 1};
}

Extent shared_extent(const Warp& warp, uint64_t generic) {
  const Grid& grid = *warp.grid;
  const SharedPlace place = shared_place_of(warp, generic);
  Block* owner = warp.block->cluster->running_block(place.rank);
  if (place.window >= grid.program.shared_windows.size() || owner == nullptr) return {};
  const SharedArray& array = grid.program.shared_windows[place.window];
  return {generic_base(Space::shared) + place.begin + array.skew,
          place.window == Program::dynamic_window ? grid.launch.dynamic_shared_bytes : array.bytes,
          reinterpret_cast<uintptr_t>(owner->shared() + array.offset), Space::shared};
}

Space space_of(uint64_t generic, Space named) {
  if (named != Space::generic) return named;
  const auto space = static_cast<Space>(generic >> 60);
  return generic_base(space) != 0 ? space : Space::global;
}

Extent extent_of(const Op& op, const Warp& warp, uint64_t generic, Space space) {
  const Grid& grid = *warp.grid;
  if (space == Space::shared) return shared_extent(warp, generic);
  if (space == Space::local) {
    return {generic_base(space), grid.program.local_bytes, reinterpret_cast<uintptr_t>(warp.frames), space};
  }
  if (space == Space::param) {
    const std::vector<std::byte>& arguments = grid.launch.arguments;
    return {generic_base(space), arguments.size(), reinterpret_cast<uintptr_t>(arguments.data()), space};
  }
  const Region* region = grid.memory.find(generic, op.hint);
  return region == nullptr ? Extent{}
                           : Extent{region->begin, region->bytes, region->begin, Space::global, region};
}

/// Says where an address lies. It avoids absolute addresses, which differ from run to run.
std::string describe(const Op& op, const Warp& warp, uint64_t generic, Space space) {
  Extent extent = extent_of(op, warp, generic, space);
  std::string name = space == Space::local ? "its local memory" : "the kernel's parameters";
  if (space == Space::shared) {
    const SharedPlace place = shared_place_of(warp, generic);
    if (place.rank < warp.grid->launch.cluster.volume() &&
        warp.block->cluster->running_block(place.rank) == nullptr) {
      return fmt::format("in the shared memory of the cluster's block {}, which has exited", place.rank);
    }
    if (place.window == 0 || extent.space != space) return "at a shared address that is in no array";
    name = warp.grid->program.shared_windows[place.window].name;
  } else if (generic_base(space) == 0) {
    const Region* region = warp.grid->memory.nearest(generic);
    if (generic < 1U << 20) return fmt::format("at offset {} of a null pointer", generic);
    if (region == nullptr) return "at an address that is near no live allocation";
    extent = {region->begin, region->bytes};
    name = region->kind == Region::variable ? "a device variable" : "an allocation";
  }
  return fmt::format("at offset {} of {}, which has {} bytes", static_cast<int64_t>(generic - extent.begin),
                     name, extent.bytes);
}

[[noreturn]] void fail_access(const Op& op, const Warp& warp, int lane, uint64_t generic,
                              const Access& access) {
  const Space space = space_of(generic, access.space);
  const Extent extent = extent_of(op, warp, generic, space);
  const bool misaligned = generic - extent.begin < extent.bytes && generic % access.bytes != 0;
  fail(misaligned ? WARPSIFT_EMULATOR_MISALIGNED : WARPSIFT_EMULATOR_OUT_OF_BOUNDS, warp, lane, op,
       fmt::format("{} {} {}{} {}", access.writes ? "writes" : "reads", access.bytes,
                   misaligned ? "misaligned " : "", access.bytes == 1 ? "byte" : "bytes",
                   describe(op, warp, generic, space)));
}

void generic_addresses(const Warp& warp, const Access& access, uint64_t* __restrict generic) {
  const uint64_t base = generic_base(access.space);
  const auto offset = static_cast<uint64_t>(access.offset);
  if (access.wide) {
    // Addresses within a window have 32 bits, whatever register holds them.
    const uint64_t kept = base != 0 ? UINT32_MAX : UINT64_MAX;
    const auto* row = warp.row<uint64_t>(access.address);
    for (int lane = 0; lane < warp_size; ++lane) generic[lane] = ((row[lane] + offset) & kept) + base;
  } else {
    const auto* row = warp.row<uint32_t>(access.address);
    for (int lane = 0; lane < warp_size; ++lane)
      generic[lane] = static_cast<uint32_t>(row[lane] + offset) + base;
  }
}

/// Tells the race detector which lanes are in shared memory or in an allocation.
void watch(const Op& op, const Warp& warp, Mask lanes, const Access& access, const Extent& extent,
           Targets& targets) {
  if (extent.space == Space::shared) targets.shared |= lanes;
  if (!warp.grid->settings.detect_races) return;
  if (extent.space == Space::shared) targets.watched |= lanes;
  if (extent.region != nullptr)
    warp.grid->races.watch(op, warp, *extent.region, access.writes, lanes, targets);
}

/// The slow path, for lanes in different extents or in none.
void locate_each(const Op& op, const Warp& warp, Mask lanes, const Access& access, Targets& targets) {
  generic_addresses(warp, access, targets.host.data());
  for_each_lane(lanes, [&](int lane) {
    const uint64_t address = targets.host[lane];
    const Extent extent = extent_of(op, warp, address, space_of(address, access.space));
    if (extent.bytes < access.bytes || address - extent.begin > extent.bytes - access.bytes ||
        address % access.bytes != 0) {
      fail_access(op, warp, lane, address, access);
    }
    targets.host[lane] =
        extent.host + (address - extent.begin) + (extent.space == Space::local ? lane * extent.bytes : 0);
    watch(op, warp, Mask{1} << lane, access, extent, targets);
  });
}

}  // namespace

void locate(const Op& op, const Warp& warp, Mask lanes, const Access& access, Targets& targets) {
  uint64_t* const addresses = targets.host.data();
  generic_addresses(warp, access, addresses);
  const uint64_t first = addresses[first_lane(lanes)];
  if (lanes != all_lanes) {
    for (int lane = 0; lane < warp_size; ++lane) {
      addresses[lane] = (lanes & lane_bits<uint64_t>[lane]) != 0 ? addresses[lane] : first;
    }
  }

  // Nearly always, all lanes are in the first one's extent. Any other offset sets the top bit of `outside`.
  const Extent extent = extent_of(op, warp, first, space_of(first, access.space));
  const uint64_t last = extent.bytes - access.bytes;
  const int width_bits = std::countr_zero(access.bytes);
  uint64_t outside = last;
  uint64_t spread = 0;
  uint64_t gaps = 0;
  for (uint64_t lane = 0; lane < warp_size; ++lane) {
    const uint64_t offset = addresses[lane] - extent.begin;
    outside |= offset | (last - offset);
    spread |= addresses[lane] ^ first;
    gaps |= addresses[lane] ^ (first + (lane << width_bits));
    addresses[lane] = extent.host + offset;
  }
  if (outside >> 63 != 0 || ((first | spread) & (access.bytes - 1)) != 0)
    return locate_each(op, warp, lanes, access, targets);

  if (extent.space == Space::local) {
    for (uint64_t lane = 0; lane < warp_size; ++lane) addresses[lane] += lane * extent.bytes;
  } else {
    watch(op, warp, lanes, access, extent, targets);
    targets.uniform = spread == 0;
    targets.contiguous = gaps == 0;
  }
}

void check_alignment(const Op& op, const Warp& warp, Mask lanes, const Access& access) {
  alignas(64) uint64_t addresses[warp_size];
  generic_addresses(warp, access, addresses);
  for_each_lane(lanes, [&](int lane) {
    if ((addresses[lane] & (access.bytes - 1)) != 0) fail_access(op, warp, lane, addresses[lane], access);
  });
}

const std::byte* locate_read(const Op& op, const Warp& warp, int lane, uint64_t address, uint32_t bytes) {
  Targets targets;
  const Access access{zero_slot, static_cast<int64_t>(address), Space::generic, true, bytes, false};
  locate(op, warp, Mask{1} << lane, access, targets);
  return targets.at(lane);
}

}  // namespace warpsift::emulator
