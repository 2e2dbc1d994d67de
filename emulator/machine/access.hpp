// Turns the addresses of a warp's access into host pointers, and checks them.
#pragma once

#include "emulator/machine/warp.hpp"

namespace warpsift::emulator {

/// A generic address of shared, local or parameter memory is its address there plus this. No host pointer
/// reaches that high, so all other generic addresses are host pointers.
constexpr uint64_t generic_base(ptx::Space space) {
  const bool windowed =
      space == ptx::Space::shared || space == ptx::Space::local || space == ptx::Space::param;
  return windowed ? static_cast<uint64_t>(space) << 60 : 0;
}

/// Where the lanes' accesses land.
struct Targets {
  alignas(64) std::array<uintptr_t, warp_size> host;
  Mask shared = 0;          ///< The lanes that are in shared memory.
  Mask watched = 0;         ///< Those that the race detector must hear of.
  Mask early = 0;           ///< Those in an allocation that a grid wrote for which the warp has not waited.
  bool uniform = false;     ///< All lanes have one address.
  bool contiguous = false;  ///< All 32 lanes take part, and each follows on from the one before.

  std::byte* at(int lane) const { return reinterpret_cast<std::byte*>(host[lane]); }
};

/// What a warp asks of memory: `bytes` for each lane, at the row `address` plus `offset`.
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
