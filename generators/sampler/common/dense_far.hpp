// Far offsets for kernels that demand contiguous rows: the batch itself is so tall that its last rows lie
// far.
//
// The target goes through billions of elements, so only the budgets that a GPU gets draw such a case.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "generators/sizes.hpp"
#include "model/tensor.hpp"

namespace warpsift::sampler {

/// Binds `far_dense`, for an input whose rows have this stride.
void bind_far_dense(Field& field, int64_t& far_dense, int64_t stride);

/// The layout with `unused` rows before its own.
Layout with_unused_rows(Layout layout, int64_t unused);

/// Why a call is outside the contract, if it is, when each of these tensors has `unused` rows before its own.
std::optional<std::string> outside_dense_far(std::vector<Layout> layouts, int64_t unused,
                                             const Contract& contract);

/// Now and then sets `far_dense` to 2^31 or 2^32, if the recipe that holds it then `fits`. Makes no choice if
/// the contract lacks the layout "far", or allows row strides, which reach far offsets more cheaply.
void draw_far_dense(Choices& choices, const Scope& scope, int64_t stride, int64_t& far_dense,
                    const std::function<bool()>& fits);

}  // namespace warpsift::sampler
