#pragma once

#include <span>

#include "model/report.hpp"

namespace warpsift {

/// One report on runs that went side by side, with all but their findings. The first gives the target, the
/// device and the seed. A shard that none of them ran is an error in it.
Report joined(std::span<const Report* const> reports);

}  // namespace warpsift
