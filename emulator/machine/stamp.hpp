#pragma once

#include <cstdint>

namespace warpsift::emulator {

/// One thread's access to some bytes of a 4-byte word, as the race detector remembers it.
struct Stamp {
  enum Kind : uint8_t {
    read,
    shuffled_read,  ///< A read whose value goes into a shuffle or a vote, which has to wait for it.
    peek,           ///< A read of a word that the thread may go on to update atomically.
    write,
    rewrite,  ///< A write of the value that was there. No read can tell whether it has happened.
    atomic,
    strong,   ///< A volatile, relaxed or releasing write, or an update that builds a lock. It may race.
    pending,  ///< The write of an asynchronous copy that nobody has waited for yet.
  };
  static constexpr int thread_bits = 10;

  uint32_t time = 0;
  uint32_t who = 0;  ///< Block::serial in the high bits, and the thread in the low ones.
  uint16_t site = 0;
  uint8_t bytes = 0;  ///< A bit for each byte of the word.
  Kind kind = read;

  uint32_t block() const { return who >> thread_bits; }
  uint32_t thread() const { return who % (1U << thread_bits); }
  uint32_t warp() const { return thread() / 32; }
};

}  // namespace warpsift::emulator
