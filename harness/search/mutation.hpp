// Variations of an input that keep most of what its case had.
#pragma once

#include "harness/search/input.hpp"

namespace warpsift {

/// What a variation is drawn from. `InputFactory::redraw` makes the case.
struct Mutation {
  SizeConstraints constraints;
  std::vector<Choice> choices;
};

/// Makes some of the choices again at random, or changes a size.
Mutation mutated(const InputFactory& factory, const Input& parent);

/// Moves one choice that stands for a number, such as a length or a position, up or down by `distance`.
Mutation nudged(const InputFactory& factory, const Input& parent, int64_t distance);

/// Sets one size to about this value. The other sizes either stay as they are, adapt to it within the budget,
/// or become small so that the case is cheap.
Mutation resized(const InputFactory& factory, const Input& parent, PinnedSize pin);

}  // namespace warpsift
