#include "generators/domains/layouts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "generators/far.hpp"

namespace warpsift::schema {
namespace {

/// The widest load of a thread.
constexpr int64_t vector_bytes = 16;

/// Arguments with tied strides take them from the first of their group.
const Spacing& spacing_of(const Operand& operand) {
  return operand.expansion.operand(operand.expansion.schema().arguments[operand.argument.layout_leader])
      .fill.spacing;
}

bool is_contiguous(const Schema& schema, const Argument& argument, const Contract& contract) {
  return std::ranges::any_of(schema.arguments, [&](const Argument& other) {
    return other.layout_leader == argument.layout_leader &&
           (other.contiguous || contains(contract.contiguous, other.name));
  });
}

bool lies_far_apart(const Operand& operand) {
  const Recipe& recipe = operand.expansion.recipe();
  return recipe.far > 0 && !recipe.far_dense &&
         operand.expansion.schema().find(recipe.far_argument)->layout_leader ==
             operand.argument.layout_leader;
}

LayoutNames layouts_at(const Operand& operand) {
  const auto& [gap, inner_gap, offset, hnd] = spacing_of(operand);
  LayoutNames layouts;
  if (gap > 0 || lies_far_apart(operand)) layouts.insert("row_stride");
  if (inner_gap > 0) layouts.insert("inner_strides");
  if (hnd) layouts.insert("hnd");
  if (offset > 0) layouts.insert("offset");
  if ((gap | inner_gap | offset) * size_of(operand.dtype) % vector_bytes != 0) layouts.insert("unaligned");
  if (!layouts.empty() && operand.argument.role == Role::output) layouts.insert("strided_output");
  return layouts;
}

/// The size that counts the rows of a pool, such as a paged cache. A tensor is a pool only if indices point
/// at its rows and nothing else depends on their number.
std::optional<std::size_t> pool_size_of(const Expansion& expansion, const Argument& pool) {
  const std::optional<std::size_t> size = pool.shape[0].as_size();
  if (!size || size == expansion.schema().batch) return std::nullopt;
  bool indexed = false;
  for (const Argument* argument : expansion.arguments()) {
    const Expression* const range = argument->domain->indexed_range();
    indexed |= range != nullptr && range->mentions(*size);
    const auto uses =
        std::ranges::count_if(argument->shape, [&](const auto& each) { return each.mentions(*size); });
    const bool is_pool =
        argument->has_rows(*size) && argument->kind == ArgumentKind::floats && argument->role != Role::output;
    // The reference sees the rows without the unused ones, so no result may be an index or a size of theirs.
    const bool may_tell =
        (argument->is_result() && argument->kind == ArgumentKind::integers) ||
        (argument->domain->name() == "size" &&
         expansion.values(argument->index)[0] == static_cast<double>(expansion.sizes()[*size]));
    if (uses != (is_pool ? 1 : 0) || may_tell) return std::nullopt;
  }
  return indexed ? size : std::nullopt;
}

/// The sizes as the target sees them, with the unused rows of a far pool.
Sizes far_sizes(const Expansion& expansion) {
  const Recipe& recipe = expansion.recipe();
  Sizes sizes = expansion.sizes();
  if (recipe.far == 0 || !recipe.far_dense) return sizes;
  const Operand pool = expansion.operand(*expansion.schema().find(recipe.far_argument));
  sizes[pool.argument.shape[0].sizes()[0]] += rows_to_reach(recipe.far, layout_of(pool).strides[0]);
  return sizes;
}

std::vector<Layout> far_layouts_in(const Expansion& expansion) {
  std::vector<Layout> layouts;
  for (const Argument* argument : expansion.arguments()) {
    if (std::optional<Layout> far = far_layout_of(expansion.operand(*argument))) layouts.push_back(*far);
  }
  return layouts;
}

void draw_spacing(Choices& choices, const Contract& contract, const Operand& operand, Spacing& spacing) {
  const auto wants = [&](std::string_view layout, uint64_t rarity) {
    return contains(contract.layouts, layout) && choices.one_in(rarity);
  };
  const int64_t unit =
      wants("unaligned", 4) ? 1 : vector_bytes / std::min<int64_t>(4, size_of(operand.dtype));
  const auto amount = [&] { return unit * choices.pick({1, 2, 3, 4, 17}); };
  const std::size_t rank = operand.shape.size();
  if (rank >= 2 && wants("row_stride", 2)) spacing.gap = amount();
  if (rank >= 3 && wants("inner_strides", 3)) spacing.inner_gap = amount();
  if (rank == 4 && wants("hnd", 3)) spacing.hnd = true;
  if (wants("offset", 3)) spacing.offset = amount();
}

}  // namespace

std::vector<std::string_view> layouts_of(const Schema& schema) {
  std::vector<std::string_view> layouts;
  const auto add = [&](std::string_view layout, const auto& possible) {
    const auto can = [&](const Argument& each) {
      return each.is_tensor() && !each.contiguous && possible(each);
    };
    if (std::ranges::any_of(schema.arguments, can)) layouts.push_back(layout);
  };
  add("row_stride", [](const Argument& each) { return each.shape.size() >= 2; });
  add("inner_strides", [](const Argument& each) { return each.shape.size() >= 3; });
  add("hnd", [](const Argument& each) { return each.shape.size() == 4; });
  add("offset", [](const Argument&) { return true; });
  add("unaligned", [](const Argument&) { return true; });
  add("strided_output",
      [](const Argument& each) { return each.role == Role::output && each.shape.size() >= 2; });
  add("far", [](const Argument& each) { return each.shape.size() >= 2 && each.role != Role::output; });
  return layouts;
}

LayoutNames layouts_in(const Expansion& expansion) {
  LayoutNames layouts;
  for (const Argument* argument : expansion.arguments()) {
    if (argument->is_tensor()) layouts.merge(layouts_at(expansion.operand(*argument)));
  }
  if (expansion.recipe().far > 0) layouts.insert("far");
  return layouts;
}

Layout layout_of(const Operand& operand) {
  const Spacing& spacing = spacing_of(operand);
  Layout layout{operand.dtype, operand.shape, Shape(operand.shape.size()), spacing.offset};
  int64_t stride = 1;
  for (std::size_t place = operand.shape.size(); place-- > 0;) {
    const std::size_t dimension = spacing.hnd && (place == 1 || place == 2) ? 3 - place : place;
    if (place + 2 == operand.shape.size()) stride += spacing.inner_gap;
    if (place == 0) stride += spacing.gap;
    layout.strides[dimension] = stride;
    stride *= std::max<int64_t>(1, operand.shape[dimension]);
  }
  return layout;
}

std::optional<Layout> far_layout_of(const Operand& operand) {
  if (operand.expansion.recipe().far == 0 || !operand.argument.is_tensor()) return std::nullopt;
  Layout layout = layout_of(operand);
  if (lies_far_apart(operand)) return with_rows_apart(layout, operand.expansion.recipe().far);
  layout.shape[0] = operand.argument.shape[0](far_sizes(operand.expansion));
  return layout.shape == operand.shape ? std::nullopt : std::optional(layout);
}

int64_t far_shift_of(const Operand& operand) {
  const Expression* const range = operand.argument.domain->indexed_range();
  if (range == nullptr || operand.expansion.recipe().far == 0) return 0;
  return (*range)(far_sizes(operand.expansion)) - (*range)(operand.expansion.sizes());
}

std::optional<std::string> flaw_in_spacing(const Operand& operand) {
  const Argument& argument = operand.argument;
  const Spacing& spacing = operand.fill.spacing;
  if (spacing == Spacing{}) return std::nullopt;
  const std::size_t rank = argument.shape.size();
  if (rank == 0 || argument.contiguous || argument.layout_leader != argument.index)
    return "the schema fixes this argument's layout";
  if ((spacing.gap > 0 && rank < 2) || (spacing.inner_gap > 0 && rank < 3) || (spacing.hnd && rank != 4))
    return fmt::format("a tensor of {} dimensions cannot have this layout", rank);
  if (layout_of(operand).storage_bytes() > 16 * most_tensor_elements)
    return "the gaps make the tensor too large";
  return std::nullopt;
}

std::optional<std::string> flaw_in_far(const Expansion& expansion) {
  const Recipe& recipe = expansion.recipe();
  if (recipe.far == 0) return std::nullopt;
  const Argument* const far = expansion.schema().find(recipe.far_argument);
  if (far == nullptr || !expansion.passes(far->index) || far->shape.size() < 2 ||
      far->elements_at(expansion.sizes()) == 0)
    return "far_argument must name a tensor of the case that has rows";
  if (!recipe.far_dense)
    return far->shape[0](expansion.sizes()) < 2 ? std::optional("it needs several rows") : std::nullopt;
  if (!pool_size_of(expansion, *far)) return "far_dense needs a tensor that only indices reach";
  const Sizes sizes = far_sizes(expansion);
  for (const Argument* argument : expansion.arguments()) {
    const Expression* const range = argument->domain->indexed_range();
    const int64_t most = expansion.operand(*argument).dtype == DType::uint8 ? UINT8_MAX : INT32_MAX;
    if (range != nullptr && expansion.operand(*argument).dtype != DType::int64 && (*range)(sizes) > most)
      return fmt::format("the dtype of {} cannot reach that far", argument->name);
  }
  return std::nullopt;
}

std::optional<std::string> layouts_outside(const Expansion& expansion, const Contract& contract) {
  for (const Argument* argument : expansion.arguments()) {
    if (!argument->is_tensor()) continue;
    const LayoutNames layouts = layouts_at(expansion.operand(*argument));
    if (!layouts.empty() && is_contiguous(expansion.schema(), *argument, contract))
      return fmt::format("{} must be contiguous", argument->name);
    for (const std::string_view layout : layouts) {
      if (!contains(contract.layouts, layout)) return fmt::format("it lacks the layout {}", layout);
    }
  }
  if (expansion.recipe().far == 0) return std::nullopt;
  // A wrapper may well copy a whole pool, which would take gigabytes.
  if (expansion.recipe().far_dense && contains(contract.may_refuse, "far"))
    return "a pool with billions of elements needs a contract that lists the layout far";
  return outside_far(far_layouts_in(expansion), contract);
}

void draw_layouts(Choices& choices, const Scope& scope, Recipe& recipe) {
  const Contract& contract = scope.contract;
  const Schema& schema = *contract.schema;
  const Expansion expansion(schema, recipe);
  const bool spaced = choices.one_in(3);
  std::vector<const Argument*> with_rows;
  for (const Argument* argument : expansion.arguments()) {
    if (!argument->is_tensor() || argument->layout_leader != argument->index) continue;
    if (argument->shape.size() >= 2) with_rows.push_back(argument);
    const bool is_output = argument->role == Role::output;
    if (!spaced || is_contiguous(schema, *argument, contract) ||
        (is_output && !contains(contract.layouts, "strided_output")) || !choices.one_in(2))
      continue;
    Spacing spacing;
    draw_spacing(choices, contract, expansion.operand(*argument), spacing);
    recipe.arguments[argument->name].spacing = spacing;
  }

  if (with_rows.empty()) return;
  draw_far(choices, scope, recipe.far, [&] {
    for (int tries = 0; tries < 4; ++tries) {
      recipe.far_argument = choices.pick(with_rows)->name;
      recipe.far_dense = choices.one_in(2);
      if (!flaw_in_far(expansion) && !layouts_outside(expansion, contract)) return true;
    }
    return false;
  });
  if (recipe.far > 0) return;
  recipe.far_argument.clear();
  recipe.far_dense = false;
}

Recipe with_plain_layouts(Recipe recipe) {
  for (auto& [name, fill] : recipe.arguments) fill.spacing = {};
  recipe.far = 0;
  recipe.far_argument.clear();
  recipe.far_dense = false;
  return recipe;
}

}  // namespace warpsift::schema
