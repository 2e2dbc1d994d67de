#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "generators/choices.hpp"
#include "model/contract.hpp"

namespace warpsift {

/// The bounds within which one case is drawn.
struct Scope {
  const Contract& contract;
  /// The case's budget: about how many elements its largest tensor may hold, from 16 to tens of millions.
  /// Large budgets are rare, so a generator that gets one should use much of it, on the shapes of real
  /// models.
  int64_t elements;
  /// Whether a case may make the target work through billions of unused elements, which takes a GPU.
  bool dense_far = true;
};

/// Names the first of the sizes that its limit excludes. The size "elements" is that of a case's largest
/// tensor, without the unused rows of a far one.
std::optional<std::string> size_outside(const Contract& contract,
                                        const std::vector<std::pair<std::string_view, int64_t>>& sizes);

/// The least positive size that a limit allows, if it allows one.
int64_t least_size(const Limit& limit);

/// The largest size that a limit allows.
int64_t largest_size(const Limit& limit);

/// The only values that are drawn for a size: those that its limit lists, or a few if it makes the target
/// recompile. Empty if any value may be drawn.
std::vector<int64_t> listed_sizes(const Contract& contract, std::string_view name,
                                  std::span<const int64_t> typical_sizes = {});

/// Draws the budget of one case: mostly tiny, sometimes up to `most` and the contract's limit on "elements".
int64_t draw_elements(Choices& choices, const Contract& contract, int64_t most);

/// Draws the size called `name` from `low` to `high`: small, beside a power of two, one of `typical_sizes`,
/// or any.
///
/// The contract's limit takes precedence over `low` and `high`. A size that makes the target recompile takes
/// few distinct values.
int64_t draw_size(Choices& choices, const Contract& contract, std::string_view name, int64_t low,
                  int64_t high, std::span<const int64_t> typical_sizes = {});

/// The height of a batch padded for a CUDA graph (1, 2, 4, then multiples of 8), at most `high` if the
/// contract allows.
int64_t draw_graph_height(Choices& choices, const Contract& contract, std::string_view name, int64_t high);

/// How many rows of a padded batch are real: all, none, one, all but one, or any number.
int64_t draw_real_count(Choices& choices, int64_t height);

/// Whether a case asks for the `batch` check.
bool draw_alone(Choices& choices, const Contract& contract);

}  // namespace warpsift
