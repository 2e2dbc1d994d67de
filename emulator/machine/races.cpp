#include "emulator/machine/races.hpp"

#include <cstring>

#include "emulator/machine/cluster.hpp"
#include "emulator/machine/messages.hpp"

namespace warpsift::emulator {
namespace {

constexpr size_t max_suspects = size_t{1} << 18;

/// The bits of the bytes that a stamp names.
uint32_t bits_of(const Stamp& stamp) { return (stamp.bytes * 0x204081U & 0x01010101U) * 0xffU; }

uint32_t blend(uint32_t into, uint32_t from, const Stamp& stamp) {
  return into ^ ((into ^ from) & bits_of(stamp));
}

Stamp stamp_of(const Op& op, const Warp& warp, int lane, Stamp::Kind kind) {
  return {warp.grid->races.ordering.now(), warp.block->serial << Stamp::thread_bits | warp.thread(lane),
          op.site, 0, kind};
}

/// Whether the order of a read and a write can matter to the read.
bool can_tell(const Stamp& reader, const Stamp& writer) {
  return writer.kind == Stamp::write || writer.kind == Stamp::pending ||
         (writer.kind == Stamp::atomic && reader.kind != Stamp::peek);
}

bool in_variable(const Memory& memory, uintptr_t address) {
  const Region* const region = memory.find(address);
  return region != nullptr && region->kind == Region::variable;
}

bool in_one_warp(const Stamp& one, const Stamp& other) { return (one.who ^ other.who) < warp_size; }

/// Whether threads may order themselves through memory: the kernel has an atomic, or polls in a loop. Every
/// op of a loop lies between the two ends of some backward branch.
bool may_wait(const Program& program) {
  int64_t last_poll = -1;
  for (int64_t at = 0; at < std::ssize(program.ops); ++at) {
    const Op& op = program.ops[at];
    if (op.loads && (op.order & polling) != 0) last_poll = at;
    if (op.updates || ((op.flow == Flow::branch || op.flow == Flow::jump) && op.immediate <= last_poll))
      return true;
  }
  return false;
}

}  // namespace

/// A word of memory and its shadow.
struct RaceDetector::Word {
  uint32_t* value;
  LastWrite& write;
  LastReads* reads;  ///< Null in a page of global memory that has not been read.
  uintptr_t place;
  bool shared;
  uint32_t oldest;  ///< A stamp older than this cannot race.
};

void RaceDetector::reset() {
  ordering = {};
  shadow_ = {};
  earlier_shadow_ = {};
}

void RaceDetector::begin_launch(bool overlaps) {
  ++launch_;
  overlaps_ = overlaps;
  may_wait_.reset();
  if (overlaps) std::swap(shadow_, earlier_shadow_);
}

void RaceDetector::begin_run(bool again, std::span<const Race> trial) {
  if (again) shadow_.undo();
  ++run_;
  shadow_.start(ordering.start());
  suspects_.clear();
  if (!trial_.empty()) trial_ = {};
  for (const Race& race : trial) trial_.try_emplace(key_of(race.place, race.reader()), &race);
}

RaceDetector::ReadKey RaceDetector::key_of(uintptr_t place, const Stamp& reader) {
  return {place, {uint64_t{reader.time} << 32 | reader.block(), reader.warp() << 16 | reader.site}};
}

void RaceDetector::watch(const Op& op, const Warp& warp, const Region& region, bool writes, Mask lanes,
                         Targets& targets) {
  Region::Use& use = region.use;
  if (writes && use.written_in != launch_) {
    use.written_before = std::exchange(use.written_in, launch_);
    if (use.unrecorded_in == run_) throw Restart{};
  }
  // An op that has read what its launch writes is likely to do so again, so remember it to save restarts.
  if (use.written_in == launch_) op.touches_written = true;
  if (op.touches_written) {
    targets.watched |= lanes;
  } else {
    use.unrecorded_in = run_;
  }
  if (overlaps_ && !warp.order.waited_for_grid && !warp.block->order.waited_for_grid &&
      (use.written_in == launch_ ? use.written_before : use.written_in) == launch_ - 1) {
    targets.early |= lanes;
  }
}

template <class Visit>
[[gnu::always_inline]] inline void RaceDetector::for_each_word(const Warp& warp, const Targets& targets,
                                                               int lane, uint32_t bytes, Stamp stamp,
                                                               Visit visit) {
  const uintptr_t address = targets.host[lane];
  auto* const words = reinterpret_cast<uint32_t*>(address - address % 4);
  stamp.who += lane;
  stamp.bytes = bytes >= 4 ? 15 : ((1U << bytes) - 1) << address % 4;
  const uint32_t count = (bytes + 3) / 4;
  if ((targets.shared >> lane & 1) != 0) {
    const bool alone = warp.grid->launch.cluster.volume() == 1;
    Block& owner = alone ? *warp.block : warp.block->cluster->owner_of(targets.at(lane));
    const size_t first = static_cast<size_t>(targets.at(lane) - owner.shared()) / 4;
    for (uint32_t i = 0; i < count; ++i) {
      SharedWord& shadow = owner.shadow[first + i];
      // A copy stays pending across barriers.
      const bool since_barrier = alone && shadow.write.stamp.kind != Stamp::pending;
      visit(Word{words + i, shadow.write, &shadow.reads, 4 * (first + i), true,
                 since_barrier ? owner.order.seen : owner.order.started},
            stamp, i);
    }
    return;
  }
  // An access is aligned to its width, so it lies in one page.
  GlobalShadow::Page& page = shadow_.page_of(address);
  if (stamp.kind < Stamp::write && !std::exchange(page.was_read, true) && !page.reads)
    page.reads = std::make_unique<std::array<LastReads, GlobalShadow::page_words>>();
  const size_t first = GlobalShadow::word_in_page(address);
  for (uint32_t i = 0; i < count; ++i) {
    visit(Word{words + i, page.writes[first + i], page.was_read ? &(*page.reads)[first + i] : nullptr,
               reinterpret_cast<uintptr_t>(words + i), false, shadow_.started()},
          stamp, i);
  }
}

[[gnu::always_inline]] inline bool RaceDetector::unordered(Warp& warp, const Word& word, const Stamp& earlier,
                                                           Stamp later, bool coherent) {
  if (earlier.time < word.oldest || (earlier.bytes & later.bytes) == 0) return false;
  if (earlier.kind == Stamp::pending) return true;
  if (in_one_warp(earlier, later) && (!word.shared || earlier.who == later.who ||
                                      Ordering::follows(warp, later.thread() % warp_size, earlier))) {
    return false;
  }
  return !ordering.follows(warp, earlier, coherent || word.shared);
}

void RaceDetector::suspect(Race race) {
  if (!trial_.empty() || suspects_.size() == max_suspects) return;
  // Times differ between runs, but not when they are counted from the run's start.
  race.earlier.time -= shadow_.started();
  race.later.time -= shadow_.started();
  suspects_.push_back(race);
}

void RaceDetector::check_overlap(const Op& op, const Warp& warp, const Targets& targets, Mask lanes,
                                 uint32_t bytes, bool writes) const {
  for_each_lane(lanes, [&](int lane) {
    for (uint32_t done = 0; done < bytes; done += 4) {
      const uintptr_t address = targets.host[lane] + done;
      const Stamp* const earlier = earlier_shadow_.write_at(address);
      if (earlier != nullptr && earlier->kind != Stamp::rewrite && (earlier->bytes >> address % 4 & 1) != 0)
        fail_early_access(warp, lane, op, address, writes);
    }
  });
}

void RaceDetector::note_reads(const Op& op, Warp& warp, Targets& targets, uint32_t bytes) {
  if (targets.early != 0) check_overlap(op, warp, targets, targets.early, bytes, false);
  Mask lanes = targets.watched;
  if (lanes == 0) return;
  warp.order.snapshot = 0;
  // A word remembers two readers, so two lanes stand for a broadcast.
  if (targets.uniform) lanes = (lanes & (0 - lanes)) | std::bit_floor(lanes);
  const Stamp::Kind kind = (op.order & peeking) != 0    ? Stamp::peek
                           : (op.order & shuffled) != 0 ? Stamp::shuffled_read
                                                        : Stamp::read;
  const bool coherent = (op.order & uncached) != 0;
  const auto read = [&](const Word& word, Stamp stamp, uint32_t) __attribute__((always_inline)) {
    const LastWrite& write = word.write;
    if (write.stamp.time >= word.oldest && can_tell(stamp, write.stamp) &&
        unordered(warp, word, write.stamp, stamp, coherent)) {
      suspect({write.stamp, stamp, word.shared, word.place, write.previous});
    }
    // A reader in another warp is more likely to race, so a reader in this warp does not displace it.
    auto& [latest, other] = *word.reads;
    if (!in_one_warp(latest, stamp) ||
        (latest.who != stamp.who && (other.time < word.oldest || in_one_warp(other, stamp)))) {
      other = latest;
    }
    latest = stamp;
  };
  const Stamp stamp = stamp_of(op, warp, 0, kind);
  for (; lanes != 0; lanes &= lanes - 1) for_each_word(warp, targets, first_lane(lanes), bytes, stamp, read);
  if (!trial_.empty()) substitute(op, warp, targets, bytes);
}

void RaceDetector::note_volatile_reads(const Op& op, Warp& warp, Targets& targets, uint32_t bytes) {
  // An acquire or a scope marks an atomic load, whose author knows that it races.
  if ((op.order & (acquiring | block_scoped)) != 0) return;
  if (!may_wait_) may_wait_ = may_wait(warp.grid->program);
  if (*may_wait_) return;
  const auto read = [&](const Word& word, Stamp stamp, uint32_t) {
    const LastWrite& write = word.write;
    if ((write.stamp.kind == Stamp::strong || write.stamp.kind == Stamp::write) &&
        in_one_warp(write.stamp, stamp) && write.previous != *word.value &&
        unordered(warp, word, write.stamp, stamp, true)) {
      suspect({write.stamp, stamp, true, word.place, write.previous});
    }
  };
  const Stamp stamp = stamp_of(op, warp, 0, Stamp::read);
  for_each_lane(targets.watched & targets.shared,
                [&](int lane) { for_each_word(warp, targets, lane, bytes, stamp, read); });
  if (!trial_.empty()) substitute(op, warp, targets, bytes);
}

void RaceDetector::substitute(const Op& op, const Warp& warp, Targets& targets, uint32_t bytes) {
  Stamp first = stamp_of(op, warp, 0, Stamp::read);
  first.time -= shadow_.started();
  for_each_lane(targets.watched, [&](int lane) {
    std::array<uint32_t, 8> words{};
    bool changed = false;
    for_each_word(warp, targets, lane, bytes, first, [&](const Word& word, Stamp reader, uint32_t i) {
      words[i] = *word.value;
      const auto found = trial_.find(key_of(word.place, reader));
      if (found == trial_.end()) return;
      const Stamp& writer = found->second->writer();
      if (writer.kind != Stamp::pending && writer.who == reader.who) return;
      words[i] = blend(words[i], found->second->other_value, writer);
      changed = true;
    });
    if (!changed) return;
    std::memcpy(substitutes_[lane].data(), words.data(), sizeof words);
    targets.host[lane] = reinterpret_cast<uintptr_t>(substitutes_[lane].data()) + targets.host[lane] % 4;
    targets.uniform = targets.contiguous = false;
  });
}

void RaceDetector::report_write_race(const Warp& warp, Race race) {
  const bool copies = warp.grid->launch.stores_copies && race.earlier.site == race.later.site;
  if (race.earlier.kind == Stamp::atomic || race.later.kind == Stamp::atomic ||
      (race.shared ? !copies : in_variable(warp.grid->memory, race.place))) {
    throw race_fault(*warp.grid, race);
  }
  if (!collision) collision = race_fault(*warp.grid, race);
}

[[gnu::always_inline]] inline void RaceDetector::write_word(Warp& warp, const Word& word, Stamp stamp,
                                                            uint32_t& value) {
  LastWrite& last = word.write;
  const uint32_t old = *word.value;
  if (value == old && stamp.kind == Stamp::atomic) return;
  stamp.kind = value == old && stamp.kind != Stamp::strong ? Stamp::rewrite : stamp.kind;
  const bool matters = stamp.kind != Stamp::rewrite && stamp.kind != Stamp::strong;
  if (matters && word.reads != nullptr) {
    for (const Stamp& reader : *word.reads) {
      if (reader.time >= word.oldest && can_tell(reader, stamp) && unordered(warp, word, reader, stamp, true))
        suspect({reader, stamp, word.shared, word.place, value});
    }
  }

  if (last.stamp.time < word.oldest) {
    last.original = old;
  } else if (!word.shared && in_one_warp(last.stamp, stamp) && last.stamp.time == stamp.time &&
             last.stamp.kind == Stamp::write && stamp.kind <= Stamp::rewrite) {
    // The lanes of a warp that write the parts of one word count as one writer.
    if (matters) last.stamp.bytes |= stamp.bytes;
    *word.value = value;
    return;
  } else if (matters && last.stamp.kind != Stamp::strong &&
             (last.stamp.kind != Stamp::atomic || stamp.kind != Stamp::atomic) &&
             unordered(warp, word, last.stamp, stamp, true)) {
    report_write_race(warp, {last.stamp, stamp, word.shared, word.place});
    if (first_write_wins) value = blend(value, old, last.stamp);
  }
  last.stamp = stamp;
  last.previous = old;
  *word.value = value;
}

[[gnu::always_inline]] inline void RaceDetector::write_lane(Warp& warp, const Targets& targets, int lane,
                                                            std::byte* value, uint32_t bytes, Stamp first) {
  const auto write = [&](const Word& word, Stamp stamp, uint32_t i) __attribute__((always_inline)) {
    uint32_t bits = 0;
    if (bytes >= 4) {
      std::memcpy(&bits, value + size_t{4} * i, 4);
      write_word(warp, word, stamp, bits);
      std::memcpy(value + size_t{4} * i, &bits, 4);
      return;
    }
    const auto shift = static_cast<uint32_t>(8 * (targets.host[lane] % 4));
    bits = std::to_integer<uint32_t>(value[0]) | std::to_integer<uint32_t>(value[bytes - 1]) << 8;
    bits = blend(*word.value, bits << shift, stamp);
    write_word(warp, word, stamp, bits);
    value[bytes - 1] = static_cast<std::byte>(bits >> shift >> 8);
    value[0] = static_cast<std::byte>(bits >> shift);
  };
  for_each_word(warp, targets, lane, bytes, first, write);
}

void RaceDetector::note_writes(const Op& op, Warp& warp, const Targets& targets, void* values, uint32_t bytes,
                               Stamp::Kind kind) {
  if (targets.early != 0 && kind != Stamp::strong)
    check_overlap(op, warp, targets, targets.early, bytes, true);
  warp.order.snapshot = 0;
  const Stamp stamp = stamp_of(op, warp, 0, kind);
  for (Mask lanes = targets.watched; lanes != 0; lanes &= lanes - 1) {
    const int lane = first_lane(lanes);
    write_lane(warp, targets, lane, static_cast<std::byte*>(values) + size_t{bytes} * lane, bytes, stamp);
  }
}

void RaceDetector::note_write(const Op& op, Warp& warp, const Targets& targets, int lane, void* value,
                              uint32_t bytes, Stamp::Kind kind) {
  if ((targets.early >> lane & 1) != 0 && kind != Stamp::strong)
    check_overlap(op, warp, targets, Mask{1} << lane, bytes, true);
  write_lane(warp, targets, lane, static_cast<std::byte*>(value), bytes, stamp_of(op, warp, 0, kind));
}

void RaceDetector::complete_copy(const Warp& warp, const std::byte* to, uint32_t bytes, uint32_t time) {
  Block& owner = warp.block->cluster->owner_of(to);
  for (SharedWord& word : std::span(owner.shadow).subspan((to - owner.shared()) / 4, bytes / 4)) {
    if (word.write.stamp.kind != Stamp::pending) continue;
    word.write.stamp.kind = Stamp::write;
    word.write.stamp.time = time;
  }
}

}  // namespace warpsift::emulator
