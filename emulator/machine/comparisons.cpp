#include "emulator/machine/comparisons.hpp"

namespace warpsift::emulator {

bool ComparisonLog::add(const Op& op, const Program& program) {
  if (records_.size() >= std::numeric_limits<decltype(op.hint)>::max()) return false;
  op.hint = static_cast<uint16_t>(records_.size());
  progress_.push_back({&op});
  records_.push_back({program.name_hash + static_cast<uint64_t>(&op - program.ops.data())});
  return true;
}

void ComparisonLog::note(uint64_t site, int64_t left, int64_t right) {
  const uint8_t order = left < right   ? WARPSIFT_EMULATOR_LESS
                        : left > right ? WARPSIFT_EMULATOR_GREATER
                                       : WARPSIFT_EMULATOR_EQUAL;
  progress_.push_back({nullptr});
  records_.push_back({site, left, right, order, true});
}

}  // namespace warpsift::emulator
