#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "generators/choices.hpp"

namespace warpsift {

/// Choices read from a fuzzer's bytes, so that a small mutation changes one decision.
class ByteChoices final : public Choices {
 public:
  explicit ByteChoices(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  uint64_t below(uint64_t count) override;

  /// Appends the bytes for which `below(count)` gives `value`.
  static void append(uint64_t count, uint64_t value, std::vector<uint8_t>& bytes);

 private:
  std::span<const uint8_t> bytes_;
  std::size_t position_ = 0;
  uint64_t history_ = 0;
};

}  // namespace warpsift
