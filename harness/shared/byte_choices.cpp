#include "harness/shared/byte_choices.hpp"

#include <algorithm>
#include <bit>

#include "generators/noise.hpp"

namespace warpsift {

uint64_t ByteChoices::below(uint64_t count) {
  if (count == 1) return 0;
  // Two spare bits keep the remainder nearly even.
  const std::size_t width = std::min<std::size_t>(8, (std::bit_width(count - 1) + 2 + 7) / 8);
  uint64_t value = 0;
  for (std::size_t i = 0; i < width; ++i, ++position_) {
    // Past the end comes noise. Zeros would make the tail of every long case plain.
    const bool inside = position_ < bytes_.size();
    const uint8_t byte = inside ? bytes_[position_] : static_cast<uint8_t>(noise64(history_, position_));
    if (inside) history_ = history_ << 8 | byte;
    value = value << 8 | byte;
  }
  return value % count;
}

}  // namespace warpsift
