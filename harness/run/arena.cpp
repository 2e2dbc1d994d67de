#include "harness/run/arena.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

namespace warpsift {

Arena::Arena() {
  void* const memory =
      mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED)
    throw std::system_error(errno, std::generic_category(), "reserving address space");
  // A large case streams through here several times, and small pages would stall it on the TLB.
  madvise(memory, capacity, MADV_HUGEPAGE);
  data_ = static_cast<std::byte*>(memory);
}

Arena::~Arena() { munmap(data_, capacity); }

}  // namespace warpsift
