#include "emulator/machine/memory.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "emulator/machine/random.hpp"

namespace warpsift::emulator {
namespace {

constexpr size_t page = 4096;
constexpr size_t lazy_bytes = size_t{256} << 20;
constexpr size_t vast_bytes = size_t{1} << 30;
constexpr size_t max_spare_bytes = size_t{256} << 20;
constexpr size_t tile = size_t{4} << 20;

int size_class(size_t bytes) { return static_cast<int>(std::bit_width(std::max(bytes, page) - 1)); }

/// The unused addresses before and after an allocation. Around a vast one, they catch any 32-bit index that
/// has wrapped.
size_t dead_space(size_t bytes) { return bytes < vast_bytes ? size_t{16} << 20 : size_t{32} << 30; }

/// How much of the dead space is mapped. The emulator checks a kernel's accesses itself, so this serves only
/// host code that strays, and the guard bands that the harness writes there.
size_t mapped_margin(size_t bytes) { return address_space_limit() ? size_t{256} << 10 : dead_space(bytes); }

/// Replaces mapped pages by untouched zeros.
bool map_zeros(void* begin, size_t bytes) {
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
  if (mmap(begin, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) return false;
  madvise(begin, bytes, MADV_NOHUGEPAGE);
  return true;
}

/// Fills page-aligned memory by mapping one copy-on-write tile over and over; `paint` fills a range.
template <class Paint>
void fill_lazily(std::byte* begin, size_t bytes, Paint paint) {
  std::vector<std::byte> pattern(tile);
  paint(pattern.data(), tile);
  const int file = memfd_create("warpsift-tile", MFD_CLOEXEC);
  size_t done = 0;
  if (file >= 0 && write(file, pattern.data(), tile) == static_cast<ssize_t>(tile)) {
    constexpr int flags = MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE;
    while (bytes - done >= tile &&
           mmap(begin + done, tile, PROT_READ | PROT_WRITE, flags, file, 0) != MAP_FAILED) {
      done += tile;
    }
  }
  if (file >= 0) close(file);
  paint(begin + done, bytes - done);
}

}  // namespace

void fill_with_garbage(void* pointer, size_t bytes) {
  static const auto noise = [] {
    std::array<uint64_t, page / sizeof(uint64_t)> words{};
    Random random(0);
    for (uint64_t& word : words) word = random();
    return words;
  }();
  for (size_t done = 0; done < bytes; done += page) {
    std::memcpy(static_cast<std::byte*>(pointer) + done, noise.data(), std::min(page, bytes - done));
  }
}

std::byte* Memory::map(size_t bytes) {
  // A mapping that may become a spare must have room for any allocation of its size class.
  const size_t room = AddressRange::rounded_up(bytes <= lazy_bytes ? size_t{1} << size_class(bytes) : bytes);
  const size_t dead = dead_space(bytes);
  const size_t margin = mapped_margin(bytes);
  AddressRange range(room + 2 * dead);
  if (!range.map(dead - margin, room + 2 * margin)) return nullptr;
  std::byte* const begin = range.data() + dead;
  madvise(begin - margin, room + 2 * margin, MADV_NOHUGEPAGE);  // Else a tiny tensor may cost 2 MiB.
  mappings_.emplace(begin, std::move(range));
  return begin;
}

void* Memory::allocate(size_t bytes, Region::Kind kind) {
  if (bytes > capacity - in_use_) return nullptr;
  std::byte* begin = nullptr;
  if (auto& spare = spare_[size_class(bytes)]; !spare.empty()) {
    begin = spare.front();
    spare.pop_front();
    spare_bytes_ -= size_t{1} << size_class(bytes);
  } else {
    begin = map(bytes);
    if (begin == nullptr) return nullptr;
  }
  if (bytes < lazy_bytes) {
    fill_with_garbage(begin, bytes);
  } else if (bytes < vast_bytes) {
    fill_lazily(begin, bytes, fill_with_garbage);
  }
  const auto address = reinterpret_cast<uintptr_t>(begin);
  regions_.insert(first_after(address), {address, bytes, kind});
  in_use_ += bytes;
  return begin;
}

bool Memory::release(const void* pointer, Region::Kind kind) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto after = first_after(address);
  if (after == regions_.begin()) return false;
  const Region region = *(after - 1);
  if (region.begin != address || region.kind != kind) return false;
  regions_.erase(after - 1);
  if (kind == Region::registered) return true;

  in_use_ -= region.bytes;
  auto* begin = reinterpret_cast<std::byte*>(address);
  const size_t kept = size_t{1} << size_class(region.bytes);
  if (region.bytes < lazy_bytes && spare_bytes_ + kept <= max_spare_bytes) {
    spare_[size_class(region.bytes)].push_back(begin);
    spare_bytes_ += kept;
  } else {
    mappings_.erase(begin);
  }
  return true;
}

bool Memory::register_host(const void* pointer, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto after = first_after(address);
  if (find(address) != nullptr || (after != regions_.end() && after->begin - address < bytes)) return false;
  regions_.insert(after, {address, bytes, Region::registered});
  return true;
}

void Memory::fill(void* pointer, uint8_t value, size_t bytes) const {
  const auto paint = [value](void* begin, size_t count) { std::memset(begin, value, count); };
  if (bytes < lazy_bytes || find(pointer)->kind != Region::device) return paint(pointer, bytes);
  const size_t head = (0 - reinterpret_cast<uintptr_t>(pointer)) % page;
  paint(pointer, head);
  std::byte* const begin = static_cast<std::byte*>(pointer) + head;
  const size_t pages = (bytes - head) / page * page;
  if (value != 0 || !map_zeros(begin, pages)) fill_lazily(begin, pages, paint);
  paint(begin + pages, bytes - head - pages);
}

const Region* Memory::find(uintptr_t address) const {
  const auto after = first_after(address);
  return after != regions_.begin() && (after - 1)->holds(address, 1) ? &*(after - 1) : nullptr;
}

const Region* Memory::nearest(uintptr_t address) const {
  const Region* best = nullptr;
  size_t best_distance = SIZE_MAX;
  for (const Region& region : regions_) {
    const uintptr_t end = region.begin + region.bytes;
    const size_t distance = address < region.begin ? region.begin - address : std::max(address, end) - end;
    if (distance < std::min(best_distance, dead_space(region.bytes))) {
      best = &region;
      best_distance = distance;
    }
  }
  return best;
}

std::vector<Region>::const_iterator Memory::first_after(uintptr_t address) const {
  return std::ranges::upper_bound(regions_, address, {}, &Region::begin);
}

}  // namespace warpsift::emulator
