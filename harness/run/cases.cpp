#include "harness/run/cases.hpp"

#include <algorithm>

#include "model/json.hpp"

namespace warpsift {
namespace {

RecipeBinder find_binder(std::string_view name) {
  const Op* op = find_op(name);
  return op != nullptr ? op->bind : nullptr;
}

bool captures(const Case& value) {
  return std::ranges::find(value.steps, Action::capture, &Step::action) != value.steps.end();
}

}  // namespace

const Op& op_of(const Case& value) { return *find_op(value.op); }

void bind_case(Field& field, Case& value) {
  bind_case(field, value, find_binder);
  field.check(op_of(value).run == nullptr || value.steps == Case{}.steps, "steps",
              "must be left out: this op keeps its history in the recipe");
}

Json case_json(const Case& value) {
  return Field::write([&](Field& field) { bind_case(field, const_cast<Case&>(value)); });
}

std::string case_text(const Case& value) { return readable_text(case_json(value)); }

Case parse_case(const Json& json, std::string_view source) {
  Case value;
  Field::read(json, source, [&](Field& field) { bind_case(field, value); });
  return value;
}

Case load_case(const std::filesystem::path& file) { return parse_case(read_json(file), file.string()); }

Case with_drawn_steps(const Op& op, Op::Recipe recipe, Choices& choices, const Contract& contract) {
  Case value{std::string(op.spec.name), "", std::move(recipe)};
  if (op.run != nullptr) return value;
  if (!contract.capturable || !choices.one_in(10)) {
    // Two equal steps in a row ask for the `repeat` check.
    if (contract.repeatable && choices.one_in(24)) value.steps.emplace_back();
    return value;
  }

  const std::optional<int64_t> height = op.padded_height(value.recipe, contract);
  const int64_t replays = choices.between(1, 3);
  value.steps.clear();
  for (int64_t i = 0; i <= replays; ++i) {
    Step& step = value.steps.emplace_back(Step{i == 0 ? Action::capture : Action::replay});
    if (height) step.real = draw_real_count(choices, *height);
    if (!choices.one_in(4)) step.data = i;
  }
  return value;
}

Op::Recipe recipe_at(const Case& value, Step step, const Contract& contract) {
  if (!step.real && step.data == 0) return value.recipe;
  const Op& op = op_of(value);
  const std::optional<int64_t> height = op.padded_height(value.recipe, contract);
  if (step.real) step.real = height ? std::optional(std::min(*step.real, *height)) : std::nullopt;
  return op.at_step(value.recipe, step, contract);
}

std::optional<std::string> outside(const Case& value, const Contract& contract) {
  if (captures(value) && !contract.capturable) return "the case captures a CUDA graph";
  for (const Case& earlier : value.after) {
    if (auto reason = outside(earlier, contract)) return reason;
  }
  return op_of(value).outside(value.recipe, contract);
}

Traits traits_of(const Case& value, const Contract& contract) {
  Traits traits = op_of(value).traits(value.recipe, contract);
  if (captures(value)) traits.insert("graph");
  return traits;
}

}  // namespace warpsift
