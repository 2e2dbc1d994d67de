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
struct PinnedSize {
  std::size_t size = 0;  ///< Its place in the op's `sizes`.
  int64_t value = 0;
};

/// Whether the entry point's contract lets a size take this value at will.
bool can_pin(const Entry& entry, PinnedSize pin);

/// Constraints on a case's sizes and dtype, encoded at the start of each fuzzer input.
struct SizeConstraints {
  int64_t budget = 0;  ///< 0 for a case that is not aimed.
  std::vector<PinnedSize> pins;
  std::optional<std::size_t> dtype;  ///< Its place in the contract's `dtypes`.
  /// With a style, the case is one launch, its other sizes are the least, and all else is chosen so as not to
  /// change with the pins. Style 0 is the plainest. Without one, the bytes that follow make the choices.
  std::optional<uint8_t> style;

  /// The style of the op's `close_look`, whose budget counts draws. The bytes that follow make its choices.
  static constexpr uint8_t distribution_style = 254;
  static constexpr std::size_t most_pins = 8;
  /// A lower bound on the `elements` of its case.
  int64_t least_elements() const;
};

std::vector<uint8_t> encode_constraints(const SizeConstraints& constraints);
/// Reads the aim at the front of `bytes` and drops it from them. Any bytes give one.
SizeConstraints take_constraints(std::span<const uint8_t>& bytes);

struct ConstrainedCase {
  Case value;
  std::map<std::string, int64_t> sizes;  ///< Those that the generator was seen to draw,
  std::map<std::string, int64_t> most;   ///< and how far it would have gone with each.
  double elements = 0;                   ///< An estimate, which is above the budget if a pinned size is.
};

/// The most elements that an aimed case of the entry point may have.
int64_t most_fuzz_elements(const Plan& plan, const Entry& entry);

/// None if no valid case has these sizes, or if it would be larger than the plan allows.
std::optional<ConstrainedCase> draw_constrained(const Plan& plan, const Entry& entry,
                                                const SizeConstraints& constraints, Choices& choices);
/// The same for an aim with a style.
std::optional<ConstrainedCase> draw_constrained(const Plan& plan, const Entry& entry,
                                                const SizeConstraints& constraints);

}  // namespace warpsift
