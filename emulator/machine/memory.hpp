#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <unordered_map>
#include <vector>

#include "model/address_space.hpp"

namespace warpsift::emulator {

/// Bytes that kernels may touch. Device addresses are host addresses.
struct Region {
  enum Kind : uint8_t { device, variable, managed, pinned, registered };
  uintptr_t begin = 0;
  size_t bytes = 0;
  Kind kind = device;

  /// For the race detector: the last two launches that wrote it, and the last run that read it unrecorded.
  struct Use {
    uint64_t written_in = 0;
    uint64_t written_before = 0;
    uint64_t unrecorded_in = 0;
  };
  mutable Use use;

  bool holds(uintptr_t address, size_t width) const {
    return width <= bytes && address - begin <= bytes - width;
  }
};

/// The device's memory: exact-size allocations with dead space around each, and the host memory it can see.
class Memory {
 public:
  static constexpr size_t capacity = size_t{80} << 30;

  /// Returns page-aligned memory that holds garbage, or zeros from 1 GiB on; null if the device is full.
  void* allocate(size_t bytes, Region::Kind kind);

  /// Frees the allocation that starts at `pointer`; false if there is none of that kind.
  bool release(const void* pointer, Region::Kind kind);

  /// Lets kernels touch the caller's memory; false if they already may touch part of it.
  bool register_host(const void* pointer, size_t bytes);

  /// Sets bytes within one region. A huge range costs no memory until it is written again.
  void fill(void* pointer, uint8_t value, size_t bytes) const;

  /// The region that holds `address`, or null.
  const Region* find(uintptr_t address) const;
  const Region* find(const void* pointer) const { return find(reinterpret_cast<uintptr_t>(pointer)); }

  /// The same, but first tries the region that `hint` remembers.
  const Region* find(uintptr_t address, uint16_t& hint) const {
    if (hint < regions_.size() && regions_[hint].holds(address, 1)) return &regions_[hint];
    const Region* found = find(address);
    if (found != nullptr) hint = static_cast<uint16_t>(found - regions_.data());
    return found;
  }

  /// The region that a stray address most likely belongs to, or null if none is near.
  const Region* nearest(uintptr_t address) const;

  size_t bytes_in_use() const { return in_use_; }

 private:
  std::vector<Region>::const_iterator first_after(uintptr_t address) const;
  /// Maps fresh memory for an allocation, with dead space on both sides; null if that fails.
  std::byte* map(size_t bytes);

  std::unordered_map<const std::byte*, AddressRange> mappings_;  ///< Live and spare, by their allocation.
  std::vector<Region> regions_;                                  ///< Sorted by address.
  std::array<std::deque<std::byte*>, 64> spare_;  ///< Freed mappings, by the logarithm of their size.
  size_t spare_bytes_ = 0;
  size_t in_use_ = 0;
};

/// A word that is huge as an integer or a float, and a NaN or huge in each half.
inline constexpr uint32_t poison_word = 0x7f4a7e15;

/// Writes the bytes that fresh memory holds: random, but the same in every run.
void fill_with_garbage(void* pointer, size_t bytes);

}  // namespace warpsift::emulator
