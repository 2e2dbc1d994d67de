// Shadow memory, which holds what the race detector remembers about each word. It is never cleared, because
// the clock keeps running and stamps from before a launch or a block are ignored.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "emulator/machine/stamp.hpp"

namespace warpsift::emulator {

/// The latest write of a word.
struct LastWrite {
  Stamp stamp;
  uint32_t previous = 0;  ///< What the word held before it.
  uint32_t original = 0;  ///< What a word of global memory held before the launch.
};

/// The latest read of a word, and an earlier one by another thread.
using LastReads = std::array<Stamp, 2>;

/// The shadow of one word of shared memory.
struct SharedWord {
  LastWrite write;
  LastReads reads;
};

/// The shadow of the global memory that one run of a launch touches, in small pages.
class GlobalShadow {
 public:
  static constexpr uintptr_t page_bytes = 512;
  static constexpr size_t page_words = page_bytes / 4;

  struct Page {
    uintptr_t begin = 0;
    std::array<LastWrite, page_words> writes;
    bool was_read = false;
    std::unique_ptr<std::array<LastReads, page_words>> reads;  ///< Most pages are only written.
  };

  static size_t word_in_page(uintptr_t address) { return address % page_bytes / 4; }

  /// Forgets all pages. Stamps from `time` on belong to the new run.
  void start(uint32_t time);
  uint32_t started() const { return started_; }

  /// The page of an address, which is added if the run has not touched it.
  Page& page_of(uintptr_t address) {
    const uintptr_t begin = address - address % page_bytes;
    return latest_ != nullptr && latest_->begin == begin ? *latest_ : look_up(begin);
  }

  /// The run's last write of the word at an address, or null.
  const Stamp* write_at(uintptr_t address) const;

  /// Gives every word that the run wrote its original value.
  void undo() const;

  /// A hash of the run's changes to memory, whatever their order. It is zero if there are none.
  uint64_t digest() const;

 private:
  Page& look_up(uintptr_t begin);

  template <class Visit>
  void for_each_written(Visit visit) const;

  uint32_t started_ = 0;
  Page* latest_ = nullptr;
  std::unordered_map<uintptr_t, Page*> in_use_;
  std::vector<std::unique_ptr<Page>> pool_;
};

}  // namespace warpsift::emulator
