#include "emulator/machine/access.hpp"

#include <fmt/core.h>

#include <cstring>

#include "emulator/machine/block.hpp"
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
};

/// An underrun belongs to the array above it, so each window reaches as far below its array as above.
uint64_t shared_window_of(uint64_t generic) {
  const auto address = static_cast<uint32_t>(generic);
  return (uint64_t{address} + (1U << (SharedArray::window_bits - 1))) >> SharedArray::window_bits;
}

Space space_of(uint64_t generic, Space named) {
  if (named != Space::generic) return named;
  const auto space = static_cast<Space>(generic >> 60);
  return generic_base(space) != 0 ? space : Space::global;
}

Extent extent_of(const Op& op, const Warp& warp, uint64_t generic, Space space) {
  const Grid& grid = *warp.grid;
  if (space == Space::shared) {
    const uint64_t window = shared_window_of(generic);
    if (window >= grid.program.shared_windows.size()) return {};
    const SharedArray& array = grid.program.shared_windows[window];
    return {generic_base(space) + (window << SharedArray::window_bits),
            window == Program::dynamic_window ? grid.launch.dynamic_shared_bytes : array.bytes,
            reinterpret_cast<uintptr_t>(warp.block->shared() + array.offset), space};
  }
  if (space == Space::local) {
    return {generic_base(space), grid.program.local_bytes, reinterpret_cast<uintptr_t>(warp.frames), space};
  }
  if (space == Space::param) {
    const std::vector<std::byte>& arguments = grid.launch.arguments;
    return {generic_base(space), arguments.size(), reinterpret_cast<uintptr_t>(arguments.data()), space};
  }
  const Region* region = grid.memory.find(generic, op.hint);
  return region == nullptr ? Extent{} : Extent{region->begin, region->bytes, region->begin};
}

/// Says where an address lies. It avoids absolute addresses, which differ from run to run.
std::string describe(const Op& op, const Warp& warp, uint64_t generic, Space space) {
  Extent extent = extent_of(op, warp, generic, space);
  std::string name = space == Space::local ? "its local memory" : "the kernel's parameters";
  if (space == Space::shared) {
    const uint64_t window = shared_window_of(generic);
    if (window == 0 || extent.space != space) return "at a shared address that is in no array";
    name = warp.grid->program.shared_windows[window].name;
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

Touch touch_of(const Op& op, const Warp& warp, int lane, uint32_t offset, uint32_t bytes, Touch::Kind kind) {
  const uint32_t in_word = bytes >= 4 ? 15 : ((1U << bytes) - 1) << offset % 4;
  return {warp.block->races.now(), op.site, static_cast<uint16_t>(warp.thread(lane)),
          static_cast<uint16_t>(in_word), kind};
}

}  // namespace

void locate(const Op& op, const Warp& warp, Mask lanes, const Access& access, Targets& targets) {
  alignas(64) uint64_t generic[warp_size];
  generic_addresses(warp, access, generic);

  // Nearly always one pass, because nearly always all lanes are in one extent.
  for (Mask left = lanes; left != 0;) {
    const int leader = first_lane(left);
    const uint64_t address = generic[leader];
    const Extent extent = extent_of(op, warp, address, space_of(address, access.space));
    if (extent.bytes < access.bytes) fail_access(op, warp, leader, address, access);

    const uint64_t last = extent.bytes - access.bytes;
    const uint64_t low_bits = access.bytes - 1;
    const uint64_t stride = extent.space == Space::local ? extent.bytes : 0;
    uint64_t outside = 0;
    uint64_t different = 0;
    for (int lane = 0; lane < warp_size; ++lane) {
      const bool bad = (generic[lane] - extent.begin > last) | ((generic[lane] & low_bits) != 0);
      outside |= bad ? lane_bits<uint64_t>[lane] : 0;
      different |= generic[lane] != address ? lane_bits<uint64_t>[lane] : 0;
    }
    if ((outside >> leader & 1) != 0) fail_access(op, warp, leader, address, access);

    const uint64_t shift = extent.host - extent.begin;
    if (left == lanes && stride == 0) {
      for (int lane = 0; lane < warp_size; ++lane) targets.host[lane] = generic[lane] + shift;
      targets.uniform = (different & lanes) == 0;
    } else {
      for_each_lane(left, [&](int lane) { targets.host[lane] = generic[lane] + shift + lane * stride; });
    }
    if (extent.space == Space::shared) targets.shared |= left & ~outside;
    left &= outside;
  }
}

const std::byte* locate_read(const Op& op, const Warp& warp, int lane, uint64_t address, uint32_t bytes) {
  Targets targets;
  const Access access{zero_slot, static_cast<int64_t>(address), Space::generic, true, bytes, false};
  locate(op, warp, Mask{1} << lane, access, targets);
  return targets.at(lane);
}

void note_reads(const Op& op, const Warp& warp, const Targets& targets, uint32_t bytes) {
  RaceDetector& races = warp.block->races;
  if (!races.enabled()) return;
  Mask lanes = targets.shared;
  // A word remembers two readers, so two lanes stand for a broadcast.
  if (targets.uniform) lanes = (lanes & (0 - lanes)) | std::bit_floor(lanes);
  for_each_lane(lanes, [&](int lane) {
    const auto offset = static_cast<uint32_t>(targets.at(lane) - warp.block->shared());
    const Touch touch = touch_of(op, warp, lane, offset, bytes, Touch::read);
    for (uint32_t at = offset; at < offset + bytes; at += 4) {
      if (const Touch* earlier = races.read(at / 4, touch)) fail_race(warp, op, at, *earlier, touch);
    }
  });
}

void note_write(const Op& op, const Warp& warp, int lane, const std::byte* target, const void* value,
                uint32_t bytes) {
  RaceDetector& races = warp.block->races;
  if (!races.enabled()) return;
  const auto offset = static_cast<uint32_t>(target - warp.block->shared());
  Touch touch = touch_of(op, warp, lane, offset, bytes, Touch::atomic);
  for (uint32_t done = 0; done < bytes; done += 4) {
    if (value != nullptr) {
      const std::byte* part = static_cast<const std::byte*>(value) + done;
      const int order = bytes >= 4 ? std::memcmp(target + done, part, 4) : std::memcmp(target, part, bytes);
      touch.kind = order == 0 ? Touch::rewrite : Touch::write;
    }
    const uint32_t at = offset + done;
    if (const Touch* earlier = races.write(at / 4, touch)) fail_race(warp, op, at, *earlier, touch);
  }
}

}  // namespace warpsift::emulator
