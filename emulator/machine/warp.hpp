#pragma once

#include <bit>

#include "emulator/machine/ordering.hpp"
#include "emulator/machine/program.hpp"

namespace warpsift::emulator {

struct Grid;

/// Lanes of a warp that are at the same op.
struct Path {
  enum State : uint8_t { ready, polling, at_collective, at_barrier };
  const Op* op;
  Mask lanes;
  State state;
};

/// Why a warp or block stopped running.
enum class Progress : uint8_t {
  running,  ///< Its turn is over.
  polling,  ///< It reads memory in a loop, and waits for another thread to write it.
  at_barrier,
  finished,
};

/// An asynchronous copy to shared memory that has been issued, and not yet waited for.
struct PendingCopy {
  const std::byte* to;
  uint32_t bytes;
  int lane;
  uint32_t group;  ///< How many groups its lane had committed before it.
};

/// 32 threads that execute an op together wherever their paths coincide.
struct Warp {
  /// Its registers and the program's constants. A Slot's low bit picks one.
  std::array<std::byte*, 2> banks{};
  Mask live = 0;                ///< Lanes that have not exited.
  uint32_t index = 0;           ///< Within its block.
  uint32_t polls = 0;           ///< Reads that a spin-wait might make, since it last yielded.
  uint32_t turns = 0;           ///< Full turns since it last waited.
  Mask at_cluster_barrier = 0;  ///< Lanes that have arrived in the barrier's current phase.
  Block* block = nullptr;
  Grid* grid = nullptr;
  std::byte* frames = nullptr;  ///< Local memory, one lane's frame after another.
  int path_count = 0;
  std::array<Path, warp_size> paths{};
  WarpOrder order;
  std::vector<PendingCopy> copies;
  /// For each lane, the number of groups of copies that it has committed.
  std::array<uint32_t, warp_size> committed{};

  template <class T>
  T* row(Slot slot) const {
    return reinterpret_cast<T*>(banks[slot & 1] + (slot & ~Slot{1}));
  }

  Mask& predicate(Slot slot) const { return *row<Mask>(slot); }

  /// Writes some lanes of a predicate.
  void set_predicate(Slot slot, Mask lanes, Mask value) const {
    predicate(slot) = (predicate(slot) & ~lanes) | (value & lanes);
  }

  uint32_t thread(int lane) const { return index * warp_size + static_cast<uint32_t>(lane); }

  /// Runs for about `steps` ops, or until every lane waits or has exited.
  Progress run(int64_t steps);
};

inline int first_lane(Mask lanes) { return std::countr_zero(lanes); }

/// Calls `visit` with each lane in the mask.
template <class Visit>
void for_each_lane(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_lane(lanes));
}

/// Resumes lanes that wait at collective ops if all their members have arrived. False if none can resume.
bool meet_at_collectives(Warp& warp);

/// Runs a collective op for lanes that have all arrived, and throws if their masks do not agree.
void run_collective(const Op& op, Warp& warp, Mask lanes);

/// Whether every lane that the `arrived` lanes name in a collective op is among them, or has exited.
bool members_present(const Op& op, const Warp& warp, Mask arrived);

}  // namespace warpsift::emulator
