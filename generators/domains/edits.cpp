#include "generators/domains/edits.hpp"

#include <algorithm>

#include "generators/noise.hpp"
#include "generators/shrink_fields.hpp"

namespace warpsift::schema {
namespace {

/// A run of adjacent indices that is erased from a size, from a dimension or from the range of an index
/// tensor.
struct ErasedRun {
  int64_t first;
  int64_t count;

  /// The number that an index has once the run is gone.
  double renumbered(double index) const {
    return index - std::clamp(index - static_cast<double>(first), 0.0, static_cast<double>(count));
  }
};

ErasedRun run_in(const Expression& extent, const Sizes& before, const Sizes& after, ErasedRun of_size) {
  const int64_t lost = std::max<int64_t>(0, extent(before) - extent(after));
  // Where one index of the size stands for several, as a page does for its slots, those go together.
  const bool in_step = lost % of_size.count == 0;
  return {std::min(extent(after), in_step ? of_size.first * (lost / of_size.count) : INT64_MAX), lost};
}

void erase_along(Values& values, Shape& shape, std::size_t dimension, ErasedRun run) {
  int64_t inner = 1;
  for (std::size_t i = dimension + 1; i < shape.size(); ++i) inner *= shape[i];
  Values kept;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t index = i / inner % shape[dimension];
    if (index < run.first || index >= run.first + run.count) kept.push_back(values[i]);
  }
  values = std::move(kept);
  shape[dimension] -= run.count;
}

/// Erases a run from one size alone. The recipe may need `make_valid` afterwards.
void erase_only(const Schema& schema, Recipe& recipe, std::size_t size, ErasedRun run) {
  if (run.count <= 0) return;
  const Sizes before = Expansion(schema, recipe).sizes();
  Sizes after = before;
  recipe.sizes[schema.size_names[size]] = after[size] -= run.count;
  if (recipe.real_rows && size == schema.batch)
    recipe.real_rows = static_cast<int64_t>(run.renumbered(static_cast<double>(*recipe.real_rows)));

  for (const Argument& argument : schema.arguments) {
    if (argument.role == Role::output || !argument.is_tensor() || !is_passed(schema, recipe, argument))
      continue;
    const bool listed = recipe.arguments.contains(argument.name);
    Fill fill = listed ? recipe.arguments[argument.name] : Fill{};
    Shape shape = argument.shape_at(before);
    for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
      const ErasedRun gone = run_in(argument.shape[dimension], before, after, run);
      if (gone.count == 0) continue;
      if (!fill.values.empty()) {
        erase_along(fill.values, shape, dimension, gone);
      } else if (gone.first == 0 && gone.count < shape[dimension]) {
        fill.origin.resize(shape.size());
        fill.origin[dimension] += gone.count;
      }
    }
    for (const Expression* range : {argument.domain->indexed_range(), argument.domain->divided_range()}) {
      if (range == nullptr) continue;
      const ErasedRun gone = run_in(*range, before, after, run);
      for (double& value : fill.values) value = gone.renumbered(value);
    }
    if (listed || fill != Fill{}) recipe.arguments[argument.name] = std::move(fill);
  }
}

void set_literal(Fill& fill, const Operand& operand, Values values) {
  if (!is_integer(operand.dtype)) std::ranges::transform(values, values.begin(), shortest_as_float);
  fill.values = std::move(values);
}

}  // namespace

void make_literal(const Schema& schema, Recipe& recipe, const Argument& argument) {
  if (argument.role == Role::output || argument.domain->patterns().empty()) return;
  const Expansion expansion(schema, recipe);
  const Operand operand = expansion.operand(argument);
  if (!operand.fill.values.empty()) return;
  // The holes of a page table are not among its values.
  const bool keeps_holes = argument.domain->name() == "page_table";
  Fill literal{.holes = keeps_holes ? operand.fill.holes : 0,
               .int64 = operand.fill.int64,
               .spacing = operand.fill.spacing};
  set_literal(literal, operand, expansion.values(argument.index));
  recipe.arguments[argument.name] = std::move(literal);
}

void make_valid(const Schema& schema, Recipe& recipe) {
  const Expansion expansion(schema, recipe);
  if (expansion.flaw_in_sizes()) return;
  for (const Argument* argument : expansion.arguments()) {
    const Operand operand = expansion.operand(*argument);
    if (operand.fill.values.empty()) continue;
    set_literal(recipe.arguments[argument->name], operand, expansion.values(argument->index));
  }
}

void erase(const Schema& schema, Recipe& recipe, std::size_t size, int64_t first, int64_t count) {
  for (const Argument& argument : schema.arguments) {
    const Expression* const total = argument.domain->divided_range();
    if (!is_passed(schema, recipe, argument)) {
      if (!argument.otherwise_equal) continue;
      const auto [one, other] = *argument.otherwise_equal;
      if (size == one || size == other) erase_only(schema, recipe, one + other - size, {first, count});
    } else if (total != nullptr && total->as_size() &&
               argument.shape[0].text() == schema.size_names[size] + " + 1") {
      const Values offsets = Expansion(schema, recipe).values(argument.index);
      const auto begin = static_cast<int64_t>(offsets[first]);
      erase_only(schema, recipe, total->sizes()[0],
                 {begin, static_cast<int64_t>(offsets[first + count]) - begin});
    }
  }
  erase_only(schema, recipe, size, {first, count});
  make_valid(schema, recipe);
}

Recipe at_step(Recipe recipe, const Step& step, const Contract& contract) {
  const Schema& schema = *contract.schema;
  if (step.real_rows) {
    // Too few real rows may break a requirement, such as one token for each request.
    const int64_t height = Expansion(schema, recipe).sizes()[*schema.batch];
    for (recipe.real_rows = step.real_rows;
         *recipe.real_rows < height && Expansion(schema, recipe).flaw_in_sizes(&contract);)
      recipe.real_rows = (*recipe.real_rows + height + 1) / 2;
  }
  for (const Argument& argument : schema.arguments) {
    if (step.data == 0 || argument.role == Role::output || argument.domain->patterns().empty() ||
        !is_passed(schema, recipe, argument))
      continue;
    Fill& fill = recipe.arguments[argument.name];
    if (fill.values.empty()) {
      fill.seed = noise64(fill.seed, step.data) % (1 << 16);
    } else if (argument.domain->divided_range() == nullptr) {
      std::ranges::rotate(fill.values, fill.values.begin() + step.data % std::ssize(fill.values));
    }
  }
  make_valid(schema, recipe);
  return recipe;
}

}  // namespace warpsift::schema
