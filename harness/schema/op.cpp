#include "harness/schema/op.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <warpsift/define.hpp>

#include "generators/domains/draw.hpp"
#include "generators/domains/edits.hpp"
#include "generators/domains/layouts.hpp"
#include "harness/schema/arguments.hpp"
#include "harness/schema/judge.hpp"
#include "harness/schema/refusals.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift::schema {
namespace {

/// Such as "index [tokens, top_k]".
std::string type_of(const Argument& argument) {
  if (!argument.is_tensor()) return argument.kind == ArgumentKind::host_number ? "number" : "integer";
  std::vector<std::string_view> shape;
  for (const Expression& dimension : argument.shape) shape.emplace_back(dimension.text());
  return fmt::format("{} [{}]",
                     argument.dtype              ? name_of(*argument.dtype)
                     : argument.has_open_width() ? "index"
                                                 : "dtype",
                     fmt::join(shape, ", "));
}

std::vector<RuleSpec> rules_of(const Schema& schema) {
  std::vector<RuleSpec> rules;
  const auto add = [&](bool applies, RuleSpec rule) {
    if (applies && std::ranges::count(rules, rule.name, &RuleSpec::name) == 0)
      rules.push_back(std::move(rule));
  };
  const auto any = [&](const auto& holds) { return std::ranges::any_of(schema.arguments, holds); };
  add(any([](const Argument& each) { return each.is_result() && !each.exact; }),
      RuleSpec{"working_dtype",
               {"float32", "input", "tf32"},
               "tf32",
               "The least precise type to which intermediate results may be rounded. `tf32` allows the "
               "case's dtype, and TF32 in a float32 matrix product.",
               true}
          .strongest_first());
  add(schema.padded,
      RuleSpec{"padding", {"allowed", "never"}, "allowed", "Whether a batch may have padding rows.", true}
          .strongest_first());
  add(schema.padded || any([](const Argument& each) { return each.domain->has_unused_elements(); }),
      RuleSpec{"padding_values",
               {"any", "finite", "zero"},
               "any",
               "What padding rows and unused slots may hold.",
               true}
          .strongest_first());
  add(any([](const Argument& each) { return each.padding.has_value(); }),
      RuleSpec{"padding_rows",
               {"filled", "unspecified"},
               "filled",
               "Whether the padding rows of an output must hold its padding value.",
               true}
          .strongest_first());
  for (const Argument& argument : schema.arguments) {
    for (const RuleSpec& rule : argument.domain->rules()) add(argument.role != Role::output, rule);
  }
  for (const Rule& rule : schema.rules) {
    rules.push_back(
        RuleSpec{rule.name, {rule.values.begin(), rule.values.end()}, rule.values[0], rule.meaning, true}
            .weakest(rule.values[0]));
  }
  return rules;
}

/// Lists every optional argument that is passed together with one that the contract takes.
void spell_out_groups(Contract& contract) {
  for (const Argument& argument : contract.schema->arguments) {
    if (!argument.optional || !takes(contract, argument)) continue;
    if (!contract.takes(argument.name)) contract.arguments.push_back(argument.name);
  }
}

OpSpec spec_of(const std::shared_ptr<const Schema>& shared) {
  const Schema& schema = *shared;
  const auto any = [&](const auto& holds) { return std::ranges::any_of(schema.arguments, holds); };
  OpSpec spec{
      .name = schema.name,
      .summary = schema.summary,
      .dtypes = {DType::float32},
      .layouts = layouts_of(schema),
      .sizes = {schema.size_names.begin(), schema.size_names.end()},
      .height = schema.may_be_empty ? std::string_view(schema.size_names[*schema.batch]) : "",
      .rules = rules_of(schema),
      .unchecked = {{"batch_invariant", "no result has a row for each row of a batch", lacks_batch_results}},
      .spell_out = spell_out_groups};
  for (const Argument& argument : schema.arguments) {
    spec.arguments.push_back({argument.name, argument.role, argument.optional, type_of(argument),
                              argument.meaning, argument.domain->name() == "count"});
    if (argument.domain->takes_limits() && !contains(spec.sizes, argument.name))
      spec.sizes.emplace_back(argument.name);
  }
  if (any([](const Argument& each) { return each.kind == ArgumentKind::floats && !each.dtype; }))
    spec.dtypes = {DType::float32, DType::float16, DType::bfloat16};
  if (!has_main_input(schema))
    spec.unchecked.push_back({"in_place", "its first tensor of floats is no input"});

  Contract& defaults = spec.defaults;
  defaults.schema = shared;
  if (!schema.one_of.empty()) defaults.arguments = {schema.one_of.front()};
  defaults.layouts.assign(spec.layouts.begin(), spec.layouts.end());
  defaults.index_dtypes = {DType::int32, DType::int64};
  defaults.may_refuse = defaults.layouts;
  if (any(std::mem_fn(&Argument::has_open_width)))
    defaults.may_refuse.insert(defaults.may_refuse.end(), {"int32", "int64"});
  if (schema.may_be_empty) defaults.may_refuse.emplace_back("empty_batch");
  return spec;
}

struct Definition {
  using Recipe = schema::Recipe;

  static OpSpec spec() { return {}; }
  static constexpr auto draw = draw_recipe;
  static constexpr auto outside = schema::outside;
  static constexpr auto outside_form = schema::outside_form;
  static constexpr auto shrink = shrink_recipe;
  static constexpr auto traits = traits_of;
  static constexpr auto coverage_goals = schema::coverage_goals;
  static constexpr auto expand = schema::expand;
  static constexpr auto judge_by_reference = judge;
  static constexpr auto follow_up = check_batch;
  static constexpr auto at_step = schema::at_step;
  static constexpr auto without_refusable = schema::without_refusable;

  static void prepare(const Recipe& recipe, ReferenceRunner& reference) { reference.prepare(recipe); }

  static std::optional<int64_t> padded_height(const Recipe& recipe, const Contract& contract) {
    const Expansion expansion(*contract.schema, recipe);
    const auto counts_on_host = [&](const Argument* each) { return contract.takes_scalar(each->name); };
    if (!may_pad(expansion, contract) || std::ranges::any_of(expansion.arguments(), counts_on_host))
      return std::nullopt;
    return expansion.sizes()[*contract.schema->batch];
  }

  static std::optional<Recipe> with_quiet_padding(Recipe recipe) {
    return std::exchange(recipe.garbage, Garbage::zero) == Garbage::zero ? std::nullopt
                                                                         : std::optional(recipe);
  }
};

}  // namespace
}  // namespace warpsift::schema

namespace warpsift {

const Op& schema_functions() {
  static const Op functions = make_op<schema::Definition>();
  return functions;
}

Op op_of_schema(const std::shared_ptr<const schema::Schema>& schema) {
  Op op = schema_functions();
  op.spec = schema::spec_of(schema);
  return op;
}

std::shared_ptr<const Op> defined_op(const Json& json, std::string_view source) {
  auto op = std::make_shared<const Op>(
      op_of_schema(std::make_shared<const schema::Schema>(schema::read_schema(json, source))));
  if (find_op(op->spec.name))
    throw InputError(fmt::format("{}: name: {} is an op that comes with warpsift", source, op->spec.name));
  // A rule is a key of the contract, beside the general ones.
  OpSpec general = op->spec;
  general.rules.resize(general.rules.size() - general.defaults.schema->rules.size());
  Contract contract = default_contract(general);
  const Json keys = Field::write([&](Field& field) { bind_contract(field, general, contract); });
  for (const schema::Rule& rule : general.defaults.schema->rules) {
    if (keys.contains(rule.name))
      throw InputError(fmt::format("{}: rules: the name {} is taken", source, rule.name));
  }
  return op;
}

Op built_in_op(const define::Op& definition) {
  schema::Schema read =
      schema::read_schema(parse_json(definition.schema(), definition.name()), definition.name());
  read.built_in = definition;
  return op_of_schema(std::make_shared<const schema::Schema>(std::move(read)));
}

}  // namespace warpsift
