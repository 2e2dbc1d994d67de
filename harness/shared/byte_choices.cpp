#include "harness/shared/byte_choices.hpp"

#include <algorithm>
#include <bit>

#include "generators/noise.hpp"

namespace warpsift {
namespace {

/// The number of bytes that a choice takes. Two spare bits keep the remainder nearly uniform.
std::size_t width_of(uint64_t count) {
  return count == 1 ? 0 : std::min<std::size_t>(8, (std::bit_width(count - 1) + 2 + 7) / 8);
}

}  // namespace

void ByteChoices::append(uint64_t count, uint64_t value, std::vector<uint8_t>& bytes) {
  for (std::size_t i = width_of(count); i-- > 0;) bytes.push_back(static_cast<uint8_t>(value >> 8 * i));
}

uint64_t ByteChoices::below(uint64_t count) {
  const std::size_t width = width_of(count);
  uint64_t value = 0;
  for (std::size_t i = 0; i < width; ++i, ++position_) {
    // Bytes past the end of the input are pseudo-random. Zeros would make the tail of every long case plain.
    const bool inside = position_ < bytes_.size();
    const uint8_t byte = inside ? bytes_[position_] : static_cast<uint8_t>(noise64(history_, position_));
    if (inside) history_ = history_ << 8 | byte;
    value = value << 8 | byte;
  }
  return value % count;
}

}  // namespace warpsift
