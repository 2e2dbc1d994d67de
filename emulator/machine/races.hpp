// Finds races in shared and global memory. Each word remembers its last write and two reads. Whatever is
// forgotten or approximated can hide a race, but never invents one.
//
// Compilers add loads whose values are never used: nvcc moves them out of conditions, and Triton has every
// warp load a tile that is too small to divide. So a read that races is only a *suspect*. Machine::run then
// repeats the launch as a *trial*, in which the read gets the other value that it could have got, and reports
// the race if memory ends up different.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <optional>
#include <utility>

#include "emulator/machine/access.hpp"
#include "emulator/machine/fault.hpp"
#include "emulator/machine/memory.hpp"
#include "emulator/machine/ordering.hpp"
#include "emulator/machine/shadow.hpp"

namespace warpsift::emulator {

/// Two accesses to one word that nothing orders.
struct Race {
  Stamp earlier;
  Stamp later;
  bool shared = false;
  uintptr_t place = 0;       ///< The word's address, or its offset in shared memory.
  uint32_t other_value = 0;  ///< If one is a read: what the write's bytes would hold in the other order.

  const Stamp& reader() const { return later.kind < Stamp::write ? later : earlier; }
  const Stamp& writer() const { return later.kind < Stamp::write ? earlier : later; }
};

/// Thrown when a run writes an allocation whose reads it did not record. The next run records them.
struct Restart {};

/// The race detector of the device.
class RaceDetector {
 public:
  /// Resets the clock to zero, and forgets every stamp.
  void reset();

  /// Starts a launch. With `overlaps`, it may begin before the last one has ended.
  void begin_launch(bool overlaps);
  /// Starts the launch's first run or, with `again`, undoes a run and starts another. In the new run, the
  /// readers of the races in `trial` get their other values.
  void begin_run(bool again, std::span<const Race> trial = {});

  /// Decides which lanes of an access to an allocation are recorded. Reads are not recorded unless the launch
  /// writes that allocation. Throws Restart.
  void watch(const Op& op, const Warp& warp, const Region& region, bool writes, Mask lanes, Targets& targets);

  /// Records the lanes' reads. In a trial it may point some lanes at other values.
  void note_reads(const Op& op, Warp& warp, Targets& targets, uint32_t bytes);
  /// Checks a volatile read of shared memory that relies on its warp running in lockstep. The read is a
  /// suspect if another lane changed the word without synchronising, and the kernel has no way to wait. It is
  /// not recorded.
  void note_volatile_reads(const Op& op, Warp& warp, Targets& targets, uint32_t bytes);
  /// Records the lanes' writes, and makes them. `values` has `bytes` for each of the 32 lanes, and is left
  /// with what was stored. Throws the fault of writes that race.
  void note_writes(const Op& op, Warp& warp, const Targets& targets, void* values, uint32_t bytes,
                   Stamp::Kind kind = Stamp::write);
  /// Like note_writes, for the single value of one lane.
  void note_write(const Op& op, Warp& warp, const Targets& targets, int lane, void* value, uint32_t bytes,
                  Stamp::Kind kind);
  /// Completes the asynchronous copy to some bytes of shared memory, as a write at `time`.
  static void complete_copy(const Warp& warp, const std::byte* to, uint32_t bytes, uint32_t time);

  /// The reads of the first run that raced.
  std::vector<Race> take_suspects() { return std::exchange(suspects_, {}); }
  const GlobalShadow& written() const { return shadow_; }

  Ordering ordering;
  /// The first collision, as control.h defines it. Only the caller can tell whether it matters.
  std::optional<Fault> collision;
  /// Makes the earlier write of a collision the one that stays.
  bool first_write_wins = false;

 private:
  struct Word;
  /// A warp's read of a word: the place, the time since the run started, the block, the warp and the site.
  using ReadKey = std::pair<uintptr_t, std::pair<uint64_t, uint32_t>>;

  /// Visits the words of one lane's access. `stamp` is that of lane 0.
  template <class Visit>
  void for_each_word(const Warp& warp, const Targets& targets, int lane, uint32_t bytes, Stamp stamp,
                     Visit visit);
  void write_lane(Warp& warp, const Targets& targets, int lane, std::byte* value, uint32_t bytes,
                  Stamp first);
  void write_word(Warp& warp, const Word& word, Stamp stamp, uint32_t& value);
  void report_write_race(const Warp& warp, Race race);
  bool unordered(Warp& warp, const Word& word, const Stamp& earlier, Stamp later, bool coherent);
  void suspect(Race race);
  void check_overlap(const Op& op, const Warp& warp, const Targets& targets, Mask lanes, uint32_t bytes,
                     bool writes) const;
  void substitute(const Op& op, const Warp& warp, Targets& targets, uint32_t bytes);
  static ReadKey key_of(uintptr_t place, const Stamp& reader);

  uint64_t launch_ = 1;
  uint64_t run_ = 0;
  bool overlaps_ = false;
  /// Whether the launch's kernel can wait for a value. It is computed on demand.
  std::optional<bool> may_wait_;
  GlobalShadow shadow_;
  GlobalShadow earlier_shadow_;  ///< The shadow of the previous launch.
  std::vector<Race> suspects_;
  std::unordered_map<ReadKey, const Race*, boost::hash<ReadKey>> trial_;
  alignas(16) std::array<std::array<std::byte, 32>, warp_size> substitutes_{};
};

}  // namespace warpsift::emulator
