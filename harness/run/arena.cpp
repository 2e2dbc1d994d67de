#include "harness/run/arena.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "harness/run/address_limit.hpp"

namespace warpsift {

void Arena::grow(std::size_t bytes) {
  // A GPU pins the arena again whenever it has grown, so it grows by an eighth more than it must.
  constexpr std::size_t step = std::size_t{4} << 20;
  const std::size_t wanted = std::min((bytes * 9 / 8 / step + 1) * step, capacity);
  // Without a limit all of it is mapped, so that a host target's stray access does not depend on earlier
  // cases.
  const std::size_t mapped = address_space_limit() ? wanted : capacity;
  if (!addresses_.map(size_, mapped - size_)) end_case_without_memory();
  // A large case streams through here several times, and small pages would stall it on the TLB.
  madvise(data(), mapped, MADV_HUGEPAGE);
  size_ = wanted;
}

}  // namespace warpsift
