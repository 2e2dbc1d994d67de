#include "harness/shared/plan.hpp"

#include "harness/run/cases.hpp"
#include "harness/schema/op.hpp"
#include "harness/shared/byte_choices.hpp"
#include "harness/shared/properties.hpp"
#include "harness/shared/size_constraints.hpp"
#include "model/json.hpp"

namespace warpsift {

void Entry::fields(Field& field) {
  std::string op_name(op != nullptr ? op->spec.name : "");
  field.required("name", name);
  field.required("op", op_name);
  Json schema = contract.schema && !contract.schema->built_in ? *contract.schema->json : Json();
  field.optional("schema", schema);
  if (field.reading()) {
    op = schema.is_null() ? find_op(op_name) : defined_op(schema, op_name);
    contract.schema = op->spec.defaults.schema;
  }
  field.member("contract", [&](Field& member) { bind_contract(member, op->spec, contract); });
  field.member("samples", [&](Field& list) {
    list.bind_each(samples, [](Field& item, Case& sample) { bind_case(item, sample); });
  });
}

void Plan::fields(Field& field) {
  field.required("seed", seed);
  field.required("min_elements", min_elements);
  field.required("max_elements", max_elements);
  field.required("max_fuzz_elements", max_fuzz_elements);
  field.required("entries", entries);
}

int64_t least_budget(const Plan& plan, const Entry& entry) {
  return std::min(plan.min_elements, entry.contract.limit("elements").max);
}

int64_t draw_budget(const Plan& plan, const Entry& entry, Choices& choices) {
  return std::max(draw_elements(choices, entry.contract, plan.max_elements), least_budget(plan, entry));
}

Case draw_case(const Plan& plan, const Entry& entry, Choices& choices) {
  return draw_case(plan, entry, choices, draw_budget(plan, entry, choices));
}

Case draw_case(const Plan& plan, const Entry& entry, Choices& choices, int64_t budget) {
  const Op& op = *entry.op;
  const Scope scope{entry.contract, budget, budget <= plan.max_elements};
  // This choice is made even without samples, so that a fuzzing seed keeps its meaning when samples are
  // added.
  const bool varied = choices.one_in(8) && !entry.samples.empty();
  Op::Recipe recipe;
  if (varied) recipe = op.vary(choices.pick(entry.samples).recipe, choices, scope);
  if (!varied || op.outside_form(recipe, entry.contract)) recipe = draw_within_limits(op, choices, scope);
  return with_drawn_steps(op, std::move(recipe), choices, scope);
}

Case case_at(const Plan& plan, const Origin& origin) {
  const Entry& entry = plan.entries[origin.entry];
  if (origin.index >= 0) return indexed_case(plan, entry, origin.index);
  std::span<const uint8_t> bytes = origin.bytes;
  const SizeConstraints constraints = take_constraints(bytes);
  ByteChoices choices(bytes);
  // A seed's constraints may be impossible to meet under this run's contract.
  if (auto drawn =
          constraints.budget > 0 ? draw_constrained(plan, entry, constraints, choices) : std::nullopt)
    return std::move(drawn->value);
  return draw_case(plan, entry, choices);
}

}  // namespace warpsift
