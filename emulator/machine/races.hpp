// Finds shared-memory races. Each word remembers its last write and two reads, stamped with a clock that
// ticks at every synchronisation. Whatever is forgotten or approximated can hide a race, but never invents
// one.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "emulator/machine/program.hpp"

namespace warpsift::emulator {

/// One thread's use of some bytes of a 4-byte word.
struct Touch {
  enum Kind : uint16_t {
    read,
    write,
    rewrite,  ///< A write of the value that was there. No read can tell whether it has happened.
    atomic,
  };
  uint32_t time = 0;
  uint16_t site = 0;
  uint16_t thread : 10 = 0;
  uint16_t bytes : 4 = 0;  ///< A bit for each byte of the word.
  Kind kind : 2 = read;
};

/// The race detector of one block.
class RaceDetector {
 public:
  /// Forgets everything. With no bytes to watch it is off.
  void start(size_t shared_bytes);

  bool enabled() const { return enabled_; }
  uint32_t now() const { return now_; }

  /// A barrier: everything before it is ordered with everything after it.
  void order_block() { block_ordered_ = ++now_; }

  /// A warp-synchronous op: the same, for the lanes of one warp.
  void order_warp(uint32_t warp) { warp_ordered_[warp] = ++now_; }

  /// A fence: a flag may now tell any thread that this warp's accesses are done.
  void publish(uint32_t warp) { published_[warp] = warp_ordered_[warp] = ++now_; }

  /// Notes a read and returns the write that it races with, or null.
  const Touch* read(uint32_t word, Touch touch) {
    History& history = words_[word];
    if (history.write.kind == Touch::write && unordered(history.write, touch)) return &history.write;
    if (history.reads[0].thread != touch.thread) history.reads[1] = history.reads[0];
    history.reads[0] = touch;
    return nullptr;
  }

  /// Notes a write of any kind and returns the access that it races with, or null.
  const Touch* write(uint32_t word, Touch touch) {
    History& history = words_[word];
    const bool both_atomic = touch.kind == Touch::atomic && history.write.kind == Touch::atomic;
    if (touch.kind != Touch::rewrite && !both_atomic && unordered(history.write, touch))
      return &history.write;
    // Reading a value before trying to change it atomically is a common idiom, and harmless.
    if (touch.kind == Touch::write) {
      for (const Touch& earlier : history.reads) {
        if (unordered(earlier, touch)) return &earlier;
      }
    }
    history.write = touch;
    return nullptr;
  }

 private:
  struct History {
    Touch write;
    std::array<Touch, 2> reads;  ///< The latest, and the latest by another thread.
  };

  bool unordered(Touch earlier, Touch later) const {
    if (earlier.time < block_ordered_) return false;
    if (earlier.thread == later.thread || (earlier.bytes & later.bytes) == 0) return false;
    const uint32_t warp = earlier.thread / warp_size;
    return earlier.time >= (warp == later.thread / warp_size ? warp_ordered_ : published_)[warp];
  }

  bool enabled_ = false;
  uint32_t now_ = 0;
  uint32_t block_ordered_ = 0;
  std::array<uint32_t, warp_size> warp_ordered_{};
  std::array<uint32_t, warp_size> published_{};
  std::vector<History> words_;
};

inline void RaceDetector::start(size_t shared_bytes) {
  // The clock runs on from block to block, which outdates the history without clearing it.
  if (now_ > UINT32_MAX / 4) *this = {};
  enabled_ = shared_bytes > 0;
  words_.resize(std::max(words_.size(), (shared_bytes + 3) / 4));
  order_block();
}

}  // namespace warpsift::emulator
