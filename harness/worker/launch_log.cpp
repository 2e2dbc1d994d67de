#include "harness/worker/launch_log.hpp"

#include <algorithm>

namespace warpsift {
namespace {

constexpr std::size_t most_kernels = 64;

}  // namespace

void LaunchLog::open() {
  const std::scoped_lock lock(mutex_);
  signature_.clear();
  open_ = true;
}

void LaunchLog::note(const char* kernel, std::array<unsigned, 3> grid, std::array<unsigned, 3> block,
                     std::size_t shared_bytes) {
  if (!open_) return;
  const std::scoped_lock lock(mutex_);
  const std::string_view name = kernel != nullptr ? kernel : "an unnamed kernel";
  auto use = std::ranges::find(signature_, name, &KernelUse::name);
  if (use == signature_.end()) {
    if (signature_.size() == most_kernels) return;
    use = signature_.insert(use, {std::string(name)});
  }
  ++use->launches;
  use->threads = std::max(use->threads, int64_t{block[0]} * block[1] * block[2]);
  use->width = std::max<int64_t>(use->width, block[0]);
  use->shared_bytes = std::max(use->shared_bytes, static_cast<int64_t>(shared_bytes));
  for (std::size_t axis = 0; axis < grid.size(); ++axis)
    use->grid[axis] = std::max<int64_t>(use->grid[axis], grid[axis]);
}

}  // namespace warpsift
