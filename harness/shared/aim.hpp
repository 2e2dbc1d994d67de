// Cases with chosen sizes, for any op: its generator draws under a contract that allows no others.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/shared/plan.hpp"

namespace warpsift {

/// The value that one size must have.
struct Pin {
  std::size_t size = 0;  ///< Its place in the op's `sizes`.
  int64_t value = 0;
};

/// What a case is to be like. The fuzzer's bytes begin with one.
struct Aim {
  int64_t budget = 0;  ///< 0 for a case that is not aimed.
  std::vector<Pin> pins;
  std::optional<std::size_t> dtype;  ///< Its place in the contract's `dtypes`.
  /// With a style, the case is one launch, its other sizes are the least, and all else is chosen so as not to
  /// change with the pins. Style 0 is the plainest. Without one, the bytes that follow make the choices.
  std::optional<uint8_t> style;
};

std::vector<uint8_t> aim_bytes(const Aim& aim);
/// Reads the aim at the front of `bytes` and drops it from them. Any bytes give one.
Aim take_aim(std::span<const uint8_t>& bytes);

struct AimedCase {
  Case value;
  std::map<std::string, int64_t> sizes;  ///< Those that the generator was seen to draw,
  std::map<std::string, int64_t> most;   ///< and how far it would have gone with each.
};

/// None if no valid case has these sizes, or if it would be larger than the plan allows.
std::optional<AimedCase> draw_aimed(const Plan& plan, const Entry& entry, const Aim& aim, Choices& choices);
/// The same for an aim with a style.
std::optional<AimedCase> draw_aimed(const Plan& plan, const Entry& entry, const Aim& aim);

}  // namespace warpsift
