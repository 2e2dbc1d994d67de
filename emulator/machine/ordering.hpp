// Tracks the happens-before order of accesses, by the PTX memory model. One clock ticks at every
// synchronisation, and accesses are stamped with it. Within a block, each warp has a vector clock of the
// other warps. Between blocks, the order follows a graph of releases, which is searched only when two blocks
// touch one word. A fence or an atomic counts for its whole warp, which can hide a race but never invents
// one.
#pragma once

#include <array>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "emulator/machine/program.hpp"
#include "emulator/machine/stamp.hpp"

namespace warpsift::emulator {

/// A node of the graph of releases. It stands for all the accesses that it publishes, and 0 for none.
using Release = uint32_t;

/// For each warp of a block, the time before which its accesses are known.
using Clocks = std::array<uint32_t, warp_size>;

/// The releases that have reached a warp or a block.
struct Knowledge {
  Release all = 0;
  Release latest = 0;
  /// The search of the graph so far: a heap of the nodes to visit, and what the visited ones published.
  std::vector<Release> frontier;
  std::unordered_set<Release> visited;
  std::unordered_map<uint32_t, Clocks> by_block;
};

/// What a warp, or all of a block, has learned from other threads.
struct Synchronised {
  Knowledge acquired;
  /// The releases whose flags it has read without acquiring. They order its writes and its uncached reads.
  Knowledge observed;
  Release fenced_for_block = 0;  ///< The release that a relaxed write would publish now.
  Release fenced_for_device = 0;
  bool waited_for_grid = false;  ///< It is past a griddepcontrol.wait.
};

/// A warp's part of the order.
struct WarpOrder : Synchronised {
  Clocks seen{};
  uint32_t shuffled = 0;  ///< The time of its last shuffle or vote.
  /// After a __syncwarp of some lanes: for each lane, the time before which it has seen each other lane.
  std::vector<Clocks> lanes_seen;
  Release snapshot = 0;      ///< Its last release, if it has accessed and acquired nothing since.
  bool just_fenced = false;  ///< Its next plain store may release a lock.
};

/// A block's part of the order.
struct BlockOrder : Synchronised {
  uint32_t started = 0;
  uint32_t seen = 0;  ///< The time of the last barrier of all its threads.
};

/// The order of one run of a launch.
class Ordering {
 public:
  uint32_t now() const { return now_; }

  /// Forgets every release, and returns the time at which the new run starts.
  uint32_t start();
  void start(Block& block);

  /// Whether a warp's access happens after an earlier one of another warp. `coherent` is true for a write,
  /// and for a read that bypasses the L1 cache.
  bool follows(Warp& warp, const Stamp& earlier, bool coherent);
  /// Whether a lane's access happens after an earlier one of another lane of its warp.
  static bool follows(const Warp& warp, int lane, const Stamp& earlier);

  /// __syncwarp, for each set of lanes that names the same `members`.
  void sync_lanes(Warp& warp, Mask members);
  /// A shuffle or a vote.
  void shuffle(Warp& warp);

  /// A barrier of all the threads of a block.
  void sync_block(Block& block);
  /// Adds a warp's accesses to those that a barrier of only some warps passes on.
  void arrive(Warp& warp, WarpOrder& barrier);
  /// Orders a warp that has waited at such a barrier after all of those accesses.
  void depart(Warp& warp, const WarpOrder& barrier);

  void fence(Warp& warp, bool block_scope);
  /// A strong read of the flag at an address, with the bits of MemoryOrder.
  void read_flag(Warp& warp, uintptr_t address, uint8_t order);
  /// A strong write of the flag at an address.
  void write_flag(Warp& warp, uintptr_t address, uint8_t order);

 private:
  /// The union of two nodes and, unless `first_clock` is 0, of the accesses of a block up to its clocks.
  struct Node {
    uint32_t time = 0;
    std::array<Release, 2> parents{};
    uint32_t block = 0;
    uint32_t first_clock = 0;
  };

  /// What the writes of a flag have published.
  struct Flag {
    Release for_device = 0;
    Release for_block = 0;
    uint32_t block = 0;
  };

  Release join(Release one, Release other);
  Release release(Warp& warp);
  void learn(Knowledge& knowledge, Release release);
  void learn(Synchronised& learner, const Synchronised& teacher);
  bool knows(Knowledge& knowledge, const Stamp& earlier);

  uint32_t now_ = 0;
  size_t warps_ = 0;
  std::vector<Node> nodes_;
  std::vector<uint32_t> clocks_;
  std::unordered_map<uintptr_t, Flag> flags_;
};

}  // namespace warpsift::emulator
