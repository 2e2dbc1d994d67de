#include "harness/run/cases.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "generators/domains/draw.hpp"
#include "generators/noise.hpp"
#include "harness/schema/op.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift {
namespace {

constexpr int64_t most_steps = 4096;

/// Binds the format, the op and, in format 2, the schema of an op that does not come with warpsift.
void bind_op(Field& field, Case& value) {
  int64_t format = value.schema && !value.schema->built_in ? 2 : 1;
  field.required("format", format);
  if (format != 1 && format != 2)
    field.fail("format", fmt::format("is {}, and this warpsift reads formats 1 and 2", format));
  field.required("op", value.op);
  if (format == 1) {
    const std::shared_ptr<const Op> op = find_op(value.op);
    if (!op) field.fail("op", fmt::format("\"{:.60}\" is unknown; `warpsift list` names the ops", value.op));
    if (field.reading()) value.schema = op->spec.defaults.schema;
    return;
  }
  if (!field.reading()) return field.required("schema", const_cast<Json&>(*value.schema->json));
  Json json;
  field.required("schema", json);
  try {
    value.schema = defined_op(json, "it")->spec.defaults.schema;
  } catch (const InputError& error) {
    field.fail("schema", std::string_view(error.what()).substr(std::size("it:")));
  }
  field.check(value.schema->name == value.op, "op", "must be the name in the schema");
}

void bind_recipe(Field& field, Case& value) {
  op_of(value).bind(field, value.recipe);
  if (value.schema)
    schema::Expansion(*value.schema, std::any_cast<schema::Recipe&>(value.recipe)).validate(field);
}

void bind_steps(Field& field, Case& value) {
  if (field.reading() || value.steps != Case{}.steps) field.setting("steps", value.steps);
  field.check(!value.steps.empty() && value.steps.size() <= most_steps, "steps", "must hold 1 to 4096 steps");
  const auto first = [&](Action action) { return std::ranges::find(value.steps, action, &Step::action); };
  field.check(first(Action::replay) >= first(Action::capture) || first(Action::replay) == value.steps.end(),
              "steps", "a replay needs a capture before it");
  field.check(op_of(value).run == nullptr || value.steps == Case{}.steps, "steps",
              "must be left out: this op keeps its history in the recipe");
}

bool captures(const Case& value) {
  return std::ranges::find(value.steps, Action::capture, &Step::action) != value.steps.end();
}

/// Most bursts are short, and the longest go to the smallest cases.
int64_t draw_burst(Choices& choices, int64_t elements) {
  const int64_t longest = choices.one_in(8) ? 512 : 8;
  return choices.spread(2, std::clamp<int64_t>((1 << 17) / elements, 2, longest));
}

/// Why a drawn recipe cannot be run, if it cannot.
std::optional<std::string> misfit(const Op& op, Op::Recipe& recipe, const Contract& contract) {
  // Only a limit that forces a size up can take a recipe past what the op allows, and validation is slow.
  const auto forces_up = [](const auto& named) {
    return least_size(named.second) != 1 || !named.second.values.empty();
  };
  try {
    if (std::ranges::any_of(contract.limits, forces_up))
      Field::validate([&](Field& field) { op.bind(field, recipe); });
  } catch (const InputError& error) {
    return error.what();
  }
  return op.outside_form(recipe, contract);
}

}  // namespace

const Op& op_of(const Case& value) { return value.schema ? schema_functions() : *find_op(value.op); }

std::shared_ptr<const Op> whole_op_of(const Case& value) {
  return value.schema && !value.schema->built_in ? std::make_shared<const Op>(op_of_schema(value.schema))
                                                 : find_op(value.op);
}

Case plain_case(const Op& op, Op::Recipe recipe) {
  return {.op = std::string(op.spec.name), .recipe = std::move(recipe), .schema = op.spec.defaults.schema};
}

void bind_case(Field& field, Case& value) {
  field.object([&] {
    bind_op(field, value);
    field.optional("note", value.note);
    field.check(field.member("recipe", [&](Field& recipe) { bind_recipe(recipe, value); }), "recipe",
                "is missing");
    bind_steps(field, value);
    if (field.reading() || !value.after.empty()) {
      field.member("after", [&](Field& list) {
        list.bind_each(value.after, [&](Field& item, Case& earlier) {
          bind_case(item, earlier);
          item.check(earlier.op == value.op, "op", "must be the op of the case that follows");
          item.check(earlier.after.empty(), "after", "cannot be nested");
        });
      });
    }
    field.optional("choices", value.choices);
  });
}

Json case_json(const Case& value) {
  return Field::write([&](Field& field) { bind_case(field, const_cast<Case&>(value)); });
}

void validate_case(const Case& value) {
  Field::validate([&](Field& field) { bind_case(field, const_cast<Case&>(value)); });
}

std::string case_text(const Case& value) { return readable_text(case_json(value)); }

Case parse_case(const Json& json, std::string_view source) {
  Case value;
  Field::read(json, source, [&](Field& field) { bind_case(field, value); });
  return value;
}

Case load_case(const std::filesystem::path& file) { return parse_case(read_json(file), file.string()); }

Op::Recipe draw_within_limits(const Op& op, Choices& choices, const Scope& scope) {
  Op::Recipe recipe = op.draw(choices, scope);
  std::optional<std::string> reason = misfit(op, recipe, scope.contract);
  if (!reason) return recipe;

  // A generator draws one size at a time, so it can miss limits that depend on each other. Further tries draw
  // from a seed, because a fuzzer's input gives the same choices over and over once it is used up. The budget
  // is halved at every fourth try, and starts again from the full size after 64 tries.
  constexpr int most_tries = 1 << 14;
  SeededChoices seeded(choices.seed());
  for (int tries = 0; tries < most_tries; ++tries) {
    recipe = op.draw(
        seeded, {scope.contract, std::max<int64_t>(1, scope.elements >> (tries / 4 % 16)), scope.dense_far});
    reason = misfit(op, recipe, scope.contract);
    if (!reason) return recipe;
  }
  throw InputError(
      fmt::format("the contract of {}: limits: no case obeys them all; in the last one tried, {}",
                  op.spec.name, *reason));
}

Case with_drawn_steps(const Op& op, Op::Recipe recipe, Choices& choices, const Scope& scope) {
  const Contract& contract = scope.contract;
  Case value = plain_case(op, std::move(recipe));
  if (op.run != nullptr) return value;
  const auto vary_each = [&] {
    const std::optional<int64_t> height = op.padded_height(value.recipe, contract);
    for (int64_t i = 0; i < std::ssize(value.steps); ++i) {
      if (height) value.steps[i].real_rows = draw_real_count(choices, *height);
      if (!choices.one_in(4)) value.steps[i].data = i;
    }
  };

  if (contract.capturable && choices.one_in(10)) {
    value.steps = {Step{Action::capture}};
    value.steps.resize(1 + choices.between(1, 3), Step{Action::replay});
    vary_each();
  } else if (contract.repeatable && choices.one_in(24)) {
    // Two equal steps in a row ask for the `repeat` check.
    value.steps.emplace_back();
  } else if (contract.workspace == Workspace::garbage && choices.one_in(32)) {
    value.steps.assign(2, Step{.keeps_workspace = true});
    vary_each();
  } else if (choices.one_in(64)) {
    value.steps[0].launches = draw_burst(choices, scope.elements);
  }
  return value;
}

Op::Recipe recipe_at(const Case& value, Step step, const Contract& contract) {
  if (!step.real_rows && step.data == 0) return value.recipe;
  const Op& op = op_of(value);
  const std::optional<int64_t> height = op.padded_height(value.recipe, contract);
  if (step.real_rows)
    step.real_rows = height ? std::optional(std::min(*step.real_rows, *height)) : std::nullopt;
  return op.at_step(value.recipe, step, contract);
}

std::optional<std::string> outside(const Case& value, const Contract& contract) {
  if (captures(value) && !contract.capturable) return "the case captures a CUDA graph";
  if (std::ranges::any_of(value.steps, &Step::keeps_workspace) && contract.workspace != Workspace::garbage)
    return "the case needs a workspace that may hold garbage";
  for (const Case& earlier : value.after) {
    if (auto reason = outside(earlier, contract)) return reason;
  }
  if (value.schema && contract.schema) {
    const auto& recipe = std::any_cast<const schema::Recipe&>(value.recipe);
    if (auto reason = schema::changed_meaning(recipe, *value.schema, *contract.schema)) return reason;
  }
  return op_of(value).outside(value.recipe, contract);
}

Traits traits_of(const Case& value, const Contract& contract) {
  Traits traits = op_of(value).traits(value.recipe, contract);
  if (captures(value)) traits.insert("graph");
  if (std::ranges::any_of(value.steps, [](const Step& step) { return step.launches > 1; }))
    traits.insert("burst");
  if (std::ranges::any_of(value.steps, &Step::keeps_workspace)) traits.insert("stale_workspace");
  return traits;
}

}  // namespace warpsift
