// Draws cases with chosen sizes for any op, by running its generator under a contract that allows no other
// sizes.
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
  std::size_t size = 0;  ///< Its index in the op's `sizes`.
  int64_t value = 0;
};

/// Whether the entry point's contract allows this value, and changing the size costs no recompilation.
bool can_pin(const Entry& entry, PinnedSize pin);

/// Constraints on a case's sizes and dtype, encoded at the start of each fuzzer input.
struct SizeConstraints {
  int64_t budget = 0;  ///< The size budget, or 0 for a case without constraints.
  std::vector<PinnedSize> pins;
  std::optional<std::size_t> dtype;  ///< An index into the contract's `dtypes`.
  /// With a style, the case is a single launch, the sizes that are not pinned are minimal, and all other
  /// choices are independent of the pinned sizes. Style 0 is the plainest. Without a style, the bytes that
  /// follow the constraints make the choices.
  std::optional<uint8_t> style;

  /// The style that asks for the op's `close_look`. The budget then counts random draws, and the bytes that
  /// follow make the choices.
  static constexpr uint8_t distribution_style = 254;
  static constexpr std::size_t most_pins = 8;
  /// A lower bound on the `elements` of its case.
  int64_t least_elements() const;
};

std::vector<uint8_t> encode_constraints(const SizeConstraints& constraints);
/// Decodes the constraints at the front of `bytes`, and advances `bytes` past them. Any bytes are valid.
SizeConstraints take_constraints(std::span<const uint8_t>& bytes);

struct ConstrainedCase {
  Case value;
  std::map<std::string, int64_t> sizes;  ///< The sizes that the generator drew.
  std::map<std::string, int64_t> most;   ///< The generator's upper bound for each of them.
  double elements = 0;                   ///< An estimate, which is above the budget if a pinned size is.
};

/// The most elements that a constrained case of the entry point may have.
int64_t most_fuzz_elements(const Plan& plan, const Entry& entry);

/// Draws a case under the constraints. There is none if no valid case has these sizes, or if it would be
/// larger than the plan allows.
std::optional<ConstrainedCase> draw_constrained(const Plan& plan, const Entry& entry,
                                                const SizeConstraints& constraints, Choices& choices);
/// The same for constraints with a style, which need no choices.
std::optional<ConstrainedCase> draw_constrained(const Plan& plan, const Entry& entry,
                                                const SizeConstraints& constraints);

}  // namespace warpsift
