// Large ranges of virtual addresses, also under a limit on address space such as a batch scheduler sets. The
// emulator uses this too, and links nothing of the harness, so it is all in the header.
#pragma once

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace warpsift {

/// The lower of the limits that `ulimit -v` and `ulimit -d` set, in bytes. Both count untouched mappings.
inline std::optional<std::size_t> address_space_limit() {
  static const rlim_t lowest = [] {
    rlimit addresses{RLIM_INFINITY, RLIM_INFINITY};
    rlimit data = addresses;
    getrlimit(RLIMIT_AS, &addresses);
    getrlimit(RLIMIT_DATA, &data);
    return std::min(addresses.rlim_cur, data.rlim_cur);
  }();
  return lowest == RLIM_INFINITY ? std::nullopt : std::optional<std::size_t>(lowest);
}

/// Whether the limit, if there is one, lets this process map `bytes` more.
inline bool has_address_space_for(std::size_t bytes) {
  if (!address_space_limit() || bytes == 0) return true;
  void* const trial =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/// Addresses that nothing else in the process uses. An access to them faults until `map` makes them memory.
///
/// Without a limit on address space, the range is reserved with the kernel. A reservation would count against
/// a limit, so under one the range is instead taken from a zone that lies terabytes from wherever Linux
/// places mappings. Only its mapped parts then count.
class AddressRange {
 public:
  /// A range's size and the offsets in it are multiples of this, which is whole pages on every processor.
  static constexpr std::size_t granule = std::size_t{64} << 10;
  static constexpr std::size_t rounded_up(std::size_t bytes) {
    return (bytes + granule - 1) / granule * granule;
  }

  /// `data()` is null if there are not that many free addresses.
  explicit AddressRange(std::size_t bytes) : begin_(claim(bytes), Release{bytes}) {}

  std::byte* data() const { return begin_.get(); }

  /// Makes an unmapped part into zeros, which cost no memory until they are touched. False if that fails.
  bool map(std::size_t offset, std::size_t bytes) const {
    if (!begin_) return false;
    return address_space_limit() ? map_if_free(data() + offset, bytes, PROT_READ | PROT_WRITE)
                                 : mprotect(data() + offset, bytes, PROT_READ | PROT_WRITE) == 0;
  }

 private:
  static constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

  static bool map_if_free(std::byte* address, std::size_t bytes, int protection) {
    // Linux takes the address as a hint, which it follows if the range is free.
    void* const mapping = mmap(address, bytes, protection, anonymous, -1, 0);
    if (mapping != address && mapping != MAP_FAILED) munmap(mapping, bytes);
    return mapping == address;
  }

  /// Hands out the addresses of one zone. Each library in the process has a zone of its own.
  class Zone {
   public:
    /// It is never destroyed, since other threads may release ranges while the process exits.
    static Zone& instance() {
      static Zone* const zone = new Zone;
      return *zone;
    }

    /// Searches onwards from the previous range, so that released addresses stay unused for a long time.
    std::byte* claim(std::size_t bytes) {
      const std::scoped_lock lock(mutex_);
      if (begin_ == nullptr) return nullptr;
      for (std::size_t start : {next_, granule}) {
        for (auto taken = taken_.lower_bound(start); taken != taken_.end() && taken->first < start + bytes;
             ++taken) {
          start = taken->second;
        }
        if (start + bytes > zone_bytes) continue;
        taken_[start] = next_ = start + bytes;
        return begin_ + start;
      }
      return nullptr;
    }

    void release(const std::byte* range) {
      const std::scoped_lock lock(mutex_);
      taken_.erase(range - begin_);
    }

   private:
    // Linux maps downwards from 0x7F00'0000'0000 or so. With `ulimit -s unlimited` it starts below
    // 0x2B00'0000'0000 instead. Programs and AddressSanitizer's heap lie above 0x5000'0000'0000.
    static constexpr uintptr_t first_zone = 0x3000'0000'0000;
    static constexpr uintptr_t end_of_zones = 0x5000'0000'0000;
    static constexpr std::size_t zone_bytes = std::size_t{4} << 40;

    /// Takes the first zone that is free, and marks it as taken by mapping its first granule.
    Zone() {
      for (uintptr_t zone = first_zone; zone < end_of_zones && begin_ == nullptr; zone += zone_bytes) {
        auto* const candidate = reinterpret_cast<std::byte*>(zone);
        if (map_if_free(candidate, granule, PROT_NONE)) begin_ = candidate;
      }
    }

    std::mutex mutex_;
    std::byte* begin_ = nullptr;
    std::map<std::size_t, std::size_t> taken_;  // The start and the end of each range, as offsets.
    std::size_t next_ = granule;
  };

  static std::byte* claim(std::size_t bytes) {
    if (address_space_limit()) return Zone::instance().claim(bytes);
    void* const reserved = mmap(nullptr, bytes, PROT_NONE, anonymous, -1, 0);
    return reserved != MAP_FAILED ? static_cast<std::byte*>(reserved) : nullptr;
  }

  struct Release {
    std::size_t bytes;

    void operator()(std::byte* range) const {
      munmap(range, bytes);
      if (address_space_limit()) Zone::instance().release(range);
    }
  };

  std::unique_ptr<std::byte, Release> begin_;
};

}  // namespace warpsift
