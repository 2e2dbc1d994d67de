// What the cases of a schema tell the fuzzer and the report.
#include <bit>

#include "generators/domains/layouts.hpp"
#include "harness/schema/judge.hpp"

namespace warpsift::schema {

void note_case(const Expansion& expansion, Features& features) {
  const Schema& schema = expansion.schema();
  const Recipe& recipe = expansion.recipe();
  for (std::size_t size = 0; size < schema.sizes.size(); ++size) {
    const int64_t value = expansion.sizes()[size];
    features.note_count(schema.size_names[size], value);
    features.note("factors of 2 in " + schema.size_names[size],
                  std::countr_zero(static_cast<uint64_t>(value | 64)));
  }
  features.note("dtype", static_cast<int64_t>(recipe.dtype));
  if (schema.batch) features.note_count("real rows", expansion.real_sizes()[*schema.batch]);
  if (expansion.has_padding()) features.note("padding rows", static_cast<int64_t>(recipe.garbage));
  for (const std::string_view layout : layouts_in(expansion)) features.note(layout);
  for (const Argument* argument : expansion.arguments()) {
    const Fill& fill = expansion.operand(*argument).fill;
    if (argument->role == Role::output) continue;
    const auto pattern = static_cast<int64_t>(argument->domain->pattern_named(fill.pattern).value_or(0));
    features.note("pattern of " + argument->name, 2 * pattern + (fill.holes > 0 ? 1 : 0));
    if (fill.exponent != 0) features.note("magnitude of " + argument->name, fill.exponent / 8);
  }
}

CoverageGoals coverage_goals(const Contract& contract) {
  const Schema& schema = *contract.schema;
  const bool may_be_empty = schema.may_be_empty && contract.limit(schema.size_names[*schema.batch]).allows(0);
  return {goals::empty_batch("real rows", may_be_empty),
          {"a padded batch", "padding rows", goals::any,
           schema.padded && goals::says(contract, "padding", {"allowed"})},
          {"a far offset", "far", goals::any, contains(contract.layouts, "far")}};
}

}  // namespace warpsift::schema
