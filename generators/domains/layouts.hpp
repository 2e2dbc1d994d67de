// Where the tensors of a case lie in memory: gaps, offsets and far rows.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "generators/domains/expansion.hpp"
#include "generators/sizes.hpp"

namespace warpsift::schema {

using LayoutNames = std::set<std::string_view>;

/// The values of the contract key `layouts` that some tensor of the op can have.
std::vector<std::string_view> layouts_of(const Schema& schema);
/// The values of that key that one case has.
LayoutNames layouts_in(const Expansion& expansion);

/// The layout of a tensor, without what a far offset adds.
Layout layout_of(const Operand& operand);
/// The layout that the target is given, if the recipe makes the tensor far.
std::optional<Layout> far_layout_of(const Operand& operand);
/// How much the values of an argument rise because unused rows come before those that it points at.
int64_t far_shift_of(const Operand& operand);

std::optional<std::string> flaw_in_spacing(const Operand& operand);
std::optional<std::string> flaw_in_far(const Expansion& expansion);
/// Why the layouts of a case are outside the contract, if they are.
std::optional<std::string> layouts_outside(const Expansion& expansion, const Contract& contract);

/// Gives some tensors of a recipe gaps, offsets or far rows.
void draw_layouts(Choices& choices, const Scope& scope, Recipe& recipe);

/// Returns the recipe without gaps, offsets or far rows.
Recipe with_plain_layouts(Recipe recipe);

}  // namespace warpsift::schema
