#pragma once

#include <span>

#include "model/report.hpp"

namespace warpsift {

/// Merges the reports of parallel runs, except for their findings. The target, the device and the seed come
/// from the first. A shard that has no report is recorded as an error.
Report joined(std::span<const Report* const> reports);

}  // namespace warpsift
