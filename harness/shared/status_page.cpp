#include "harness/shared/status_page.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace warpsift {
namespace {

Origin origin_in(const StatusPage::Slot& slot) {
  return {slot.entry,
          slot.index,
          {slot.bytes.begin(), slot.bytes.begin() + std::min(slot.size, slot.bytes.size())}};
}

}  // namespace

StatusPage* StatusPage::map(int descriptor) {
  void* const memory = mmap(nullptr, sizeof(StatusPage), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "mapping the status page");
  return static_cast<StatusPage*>(memory);
}

void StatusPage::unmap(StatusPage* page) { munmap(page, sizeof(StatusPage)); }

void StatusPage::note(const Origin& origin) {
  Slot& slot = slots[noted % remembered_cases];
  slot.entry = origin.entry;
  slot.index = origin.index;
  slot.failed = false;
  slot.size = origin.bytes.size();
  std::ranges::copy(origin.bytes, slot.bytes.begin());
  ++noted;
}

Origin StatusPage::current() const { return origin_in(slots[(noted - 1) % remembered_cases]); }

std::vector<Origin> StatusPage::earlier(std::size_t window) const {
  const std::size_t entry = current().entry;
  std::vector<Origin> origins;
  for (uint64_t i = noted - std::min<uint64_t>({noted, window, remembered_cases}); i + 1 < noted; ++i) {
    if (const Slot& slot = slots[i % remembered_cases]; slot.entry == entry && !slot.failed)
      origins.push_back(origin_in(slot));
  }
  return origins;
}

}  // namespace warpsift
