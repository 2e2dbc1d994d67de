// Cases whose few rows lie billions of elements into a tensor, where 32-bit offsets wrap.
//
// A recipe's `far` is the offset, in elements, that those rows must reach, or 0. Saved cases depend on the
// layouts that follow from it, so those must never change.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generators/shrinking.hpp"
#include "generators/sizes.hpp"
#include "model/tensor.hpp"

namespace warpsift {

void bind_far(Field& field, std::string_view key, int64_t& far);

/// How many unused rows of this stride must come first, for the next to begin at `far` or later.
constexpr int64_t rows_to_reach(int64_t far, int64_t stride) { return (far + stride - 1) / stride; }

/// Puts enough unused rows before the layout's own that all of those lie at `far` or later.
Layout with_rows_before(Layout layout, int64_t far);

/// Widens the row stride until the last row lies at `far` or later. The rows keep their alignment.
Layout with_rows_apart(Layout layout, int64_t far);

/// Why a call whose far tensors have these layouts is outside the contract, if it is.
std::optional<std::string> outside_far(const std::vector<Layout>& layouts, const Contract& contract);

/// The same for one tensor that `with_rows_apart` spreads. The contract must also list the layout named by
/// `stride`.
std::optional<std::string> outside_rows_apart(const Layout& layout, int64_t far, std::string_view stride,
                                              const Contract& contract);

/// Now and then sets `far` to 2^31 or 2^32, if the recipe that holds it then `fits`. Makes no choice under a
/// contract that lacks the layout "far".
void draw_far(Choices& choices, const Scope& scope, int64_t& far, const std::function<bool()>& fits);

/// Tries an offset of 0, and then the offsets at which ever wider counters of elements or bytes overflow.
template <class Recipe, class Owner>
void shrink_far(Shrinking<Recipe>& search, int64_t Owner::*far) {
  for (const int64_t offset : {0U, 1U << 16, 1U << 24, 1U << 29, 1U << 30, 1U << 31}) {
    if (offset >= search.best().*far || search.attempt([&](Recipe& recipe) { recipe.*far = offset; })) return;
  }
}

}  // namespace warpsift
