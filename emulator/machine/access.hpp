// Turns the addresses of a warp's access into host pointers, and checks them.
#pragma once

#include "emulator/machine/warp.hpp"

namespace warpsift::emulator {

/// A generic address of shared, local or parameter memory is its address in that space plus this base. No
/// host pointer is that high, so all other generic addresses are host pointers.
constexpr uint64_t generic_base(ptx::Space space) {
  const bool windowed =
      space == ptx::Space::shared || space == ptx::Space::local || space == ptx::Space::param;
  return windowed ? static_cast<uint64_t>(space) << 60 : 0;
}

/// The host address of each lane's access.
struct Targets {
  alignas(64) std::array<uintptr_t, warp_size> host;
  Mask shared = 0;   ///< The lanes that are in shared memory.
  Mask watched = 0;  ///< The lanes that the race detector must record.
  /// The lanes in an allocation that the previous grid wrote, if the warp has not waited for that grid.
  Mask early = 0;
  bool uniform = false;     ///< All lanes have one address.
  bool contiguous = false;  ///< All 32 lanes take part, at consecutive addresses.

  std::byte* at(int lane) const { return reinterpret_cast<std::byte*>(host[lane]); }
};

/// A warp's access: `bytes` bytes for each lane, at the row `address` plus `offset`.
struct Access {
  Slot address;
  int64_t offset;
  ptx::Space space;
  bool wide;
  uint32_t bytes;
  bool writes;
};

/// The access of an ordinary load, store or atomic, whose address is in `slot`.
inline Access access_of(const Op& op, int slot, uint32_t bytes, bool writes) {
  return {op.slot[slot], op.immediate, op.space, op.wide, bytes, writes};
}

/// Fills `targets` for the lanes, or throws the fault of the first that is out of bounds or misaligned.
void locate(const Op& op, const Warp& warp, Mask lanes, const Access& access, Targets& targets);

/// Throws the fault of the first lane that is misaligned, and checks nothing else.
void check_alignment(const Op& op, const Warp& warp, Mask lanes, const Access& access);

/// The host pointer of one lane's read at a generic address, with the same checks.
const std::byte* locate_read(const Op& op, const Warp& warp, int lane, uint64_t address, uint32_t bytes);

}  // namespace warpsift::emulator
