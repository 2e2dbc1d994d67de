// The `batch` check of a schema. Where offsets divide the batch into requests, a request is tried alone.
#include <algorithm>
#include <cmath>

#include "generators/domains/draw.hpp"
#include "generators/domains/edits.hpp"
#include "harness/run/alone.hpp"
#include "harness/schema/arguments.hpp"
#include "harness/schema/judge.hpp"

namespace warpsift::schema {
namespace {

/// What the check runs alone: a row or a request. `size` counts them, and `offsets`, if not null, gives each
/// request its rows.
struct Unit {
  std::size_t size;
  const Argument* offsets = nullptr;
};

Unit unit_of(const Expansion& expansion) {
  const std::size_t batch = *expansion.schema().batch;
  for (const Argument* argument : expansion.arguments()) {
    const Expression* const total = argument->domain->divided_range();
    if (total == nullptr || argument->shape[0].sizes().size() != 1) continue;
    const std::size_t segments = argument->shape[0].sizes()[0];
    if (total->as_size() == batch || segments == batch) return {segments, argument};
  }
  return {batch};
}

/// Whether a result holds the numbers of rows or requests. Those change when a row runs alone, so they cannot
/// be compared.
bool holds_row_numbers(const Schema& schema, const Argument& result, const Unit& unit) {
  const Expression* const range = result.domain->indexed_range();
  const auto ties_it_to_rows = [&](const Argument& each) {
    return each.otherwise_equal &&
           (range->mentions(each.otherwise_equal->first) || range->mentions(each.otherwise_equal->second));
  };
  return range != nullptr &&
         (range->mentions(unit.size) || std::ranges::any_of(schema.arguments, ties_it_to_rows));
}

/// The first and the end of the rows of a result that belong to one unit. The range is empty for a result
/// that is not divided among the units.
std::pair<int64_t, int64_t> rows_of_unit(const Expansion& expansion, const Argument& result, int64_t row) {
  const Unit unit = unit_of(expansion);
  if (holds_row_numbers(expansion.schema(), result, unit)) return {};
  if (result.has_rows(unit.size)) return {row, row + 1};
  if (unit.offsets == nullptr || result.shape[0].text() != unit.offsets->domain->divided_range()->text())
    return {};
  const Values& offsets = expansion.values(unit.offsets->index);
  return {static_cast<int64_t>(offsets[row]), static_cast<int64_t>(offsets[row + 1])};
}

/// The smallest batch that begins with this row, if the contract allows one.
std::optional<Recipe> alone_of(Recipe recipe, const Contract& contract, int64_t row) {
  const Schema& schema = *contract.schema;
  recipe.far = 0;
  for (const Argument& argument : schema.arguments) {
    if (is_passed(schema, recipe, argument) && !argument.domain->is_keyed_by_coordinates())
      make_literal(schema, recipe, argument);
  }
  const std::size_t size = unit_of(Expansion(schema, recipe)).size;
  const auto sizes = [&] { return Expansion(schema, recipe).sizes(); };
  if (const std::optional<int64_t> real = recipe.real_rows)
    erase(schema, recipe, *schema.batch, *real, sizes()[*schema.batch] - *real);
  recipe.real_rows.reset();
  const int64_t height =
      std::max(least_size(contract.limit(schema.size_names[size])), least_size(schema.sizes[size].limit));
  if (row + height > sizes()[size]) return std::nullopt;
  erase(schema, recipe, size, row + height, sizes()[size] - row - height);
  erase(schema, recipe, size, 0, row);
  return outside(recipe, contract) ? std::nullopt : std::optional(recipe);
}

}  // namespace

bool lacks_batch_results(const Contract& contract) {
  const Schema& schema = *contract.schema;
  return !schema.batch || std::ranges::none_of(schema.arguments, [&](const Argument& argument) {
    return argument.is_result() && argument.has_rows(*schema.batch);
  });
}

Verdict check_batch(const Recipe& recipe, const Contract& contract, Launcher& launcher, Features& features) {
  if (!recipe.alone || !contract.batch_invariant) return Verdict::pass();
  ReferenceRunner& reference = launcher.reference();
  reference.prepare(recipe);
  const Expansion& whole = reference.expansion();
  const auto has_result = [&](int64_t row) {
    for (const auto& [index, values] : reference.answer()) {
      const Argument& result = whole.schema().arguments[index];
      const auto [first, end] = rows_of_unit(whole, result, row);
      const int64_t width =
          first == end ? 0 : result.elements_at(whole.sizes()) / result.shape[0](whole.sizes());
      if (std::any_of(values.begin() + first * width, values.begin() + end * width,
                      [](double value) { return is_unspecified(value) || std::isnan(value); }))
        return false;
    }
    return alone_of(recipe, contract, row).has_value();
  };
  int64_t row_alone = 0;
  const auto results = [&](const Call& call, int64_t row, bool alone) {
    std::vector<Stretch> stretches;
    for (const Argument* result : whole.arguments()) {
      if (!result->is_result()) continue;
      const auto [first, end] = rows_of_unit(whole, *result, alone ? row_alone : row);
      for (int64_t each = first; each < end; ++each)
        std::ranges::copy(rows_of({result->name})(call, alone ? each - first : each, alone),
                          std::back_inserter(stretches));
    }
    return stretches;
  };
  return check_rows_alone({.real_rows = whole.real_sizes()[unit_of(whole).size],
                           .has_result = has_result,
                           .expand = [&](Call& call) { expand(recipe, contract, call); },
                           .expand_alone =
                               [&](int64_t row, Call& call) {
                                 row_alone = row;
                                 expand(*alone_of(recipe, contract, row), contract, call);
                               },
                           .results = results},
                          launcher, features);
}

}  // namespace warpsift::schema
