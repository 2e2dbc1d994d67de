#include "generators/domains/expansion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <cfloat>
#include <cmath>

#include "generators/domains/layouts.hpp"
#include "generators/sizes.hpp"
#include "model/float8.hpp"

namespace warpsift::schema {

double nearest(DType dtype, double value) {
  if (std::abs(value) >= 0x1.ffffffp127) value = std::copysign(INFINITY, value);
  const auto narrow = static_cast<float>(value);
  return is_float8(dtype) ? Float8::of(dtype).rounded(narrow) : rounded_to(dtype, narrow);
}

double largest_of(DType dtype) {
  if (is_float8(dtype)) return Float8::of(dtype).largest();
  return dtype == DType::float16 ? 65504 : dtype == DType::bfloat16 ? 0x1.fep127 : FLT_MAX;
}

bool is_passed(const Schema& schema, const Recipe& recipe, const Argument& argument) {
  return !argument.optional || recipe.arguments.contains(schema.arguments[argument.leader].name);
}

std::vector<Requirement> requirements_of(const Schema& schema, const Recipe& recipe,
                                         const Contract* contract) {
  std::vector<Requirement> all = schema.requirements;
  for (const Argument& argument : schema.arguments) {
    if (is_passed(schema, recipe, argument)) {
      if (argument.role != Role::output) argument.domain->require(contract, all);
    } else if (argument.otherwise_equal) {
      const Expression one = schema.parse(schema.size_names[argument.otherwise_equal->first]);
      const Expression other = schema.parse(schema.size_names[argument.otherwise_equal->second]);
      all.insert(all.end(), {{one, other}, {other, one}});
    }
  }
  return all;
}

Expansion::Expansion(const Schema& schema, const Recipe& recipe)
    : schema_(schema), recipe_(recipe), values_(schema.arguments.size()) {
  for (std::size_t i = 0; i < schema.sizes.size(); ++i) {
    const auto found = recipe.sizes.find(schema.size_names[i]);
    sizes_.push_back(found != recipe.sizes.end() ? found->second : least_size(schema.sizes[i].limit));
  }
  real_sizes_ = sizes_;
  if (recipe.real_rows && schema.padded) real_sizes_[*schema.batch] = *recipe.real_rows;
  for (const Argument& argument : schema.arguments) {
    if (is_passed(schema, recipe, argument)) arguments_.push_back(&argument);
  }
}

bool Expansion::passes(std::size_t argument) const {
  return contains(arguments_, &schema_.arguments[argument]);
}

bool Expansion::uses(std::size_t size) const {
  bool is_left_out = false;
  for (const Argument& argument : schema_.arguments) {
    if (std::ranges::none_of(argument.shape, [&](const Expression& each) { return each.mentions(size); }))
      continue;
    if (passes(argument.index)) return true;
    is_left_out = true;
  }
  return !is_left_out;
}

Operand Expansion::operand(const Argument& argument) const {
  static const Fill plainest;
  const auto found = recipe_.arguments.find(argument.name);
  const Fill& fill = found != recipe_.arguments.end() ? found->second : plainest;
  const DType open = argument.kind == ArgumentKind::floats        ? recipe_.dtype
                     : argument.kind == ArgumentKind::host_number ? DType::float32
                     : fill.int64 || !argument.is_tensor()        ? DType::int64
                                                                  : DType::int32;
  return {*this,
          argument,
          fill,
          argument.dtype.value_or(open),
          argument.shape_at(sizes_),
          argument.elements_at(sizes_),
          argument.elements_at(real_sizes_)};
}

const Values& Expansion::values(std::size_t argument) const {
  if (values_[argument]) return *values_[argument];
  const Operand instance = operand(schema_.arguments[argument]);
  const Domain& domain = *instance.argument.domain;
  Values made = instance.fill.values;
  made.resize(instance.elements);
  if (instance.fill.values.empty() && !made.empty())
    domain.fill(instance, domain.pattern_named(instance.fill.pattern).value_or(0), made);
  if (!made.empty()) domain.conform(instance, made);
  return values_[argument].emplace(std::move(made));
}

Values Expansion::values_with_garbage(const Argument& argument) const {
  Values with_garbage = values(argument.index);
  if (!with_garbage.empty()) argument.domain->add_garbage(operand(argument), recipe_.garbage, with_garbage);
  return with_garbage;
}

bool Expansion::may_be_padded() const {
  if (!schema_.padded) return false;
  const auto marks = [&](const Argument* each) { return each->domain->marks_padding(schema_, *each); };
  const auto by_row = [&](const Argument* each) {
    return !each->is_result() || each->shape[0].mentions(*schema_.batch);
  };
  return std::ranges::any_of(arguments_, marks) || std::ranges::all_of(arguments_, by_row);
}

std::optional<std::string> Expansion::flaw_in_sizes(const Contract* contract) const {
  for (std::size_t i = 0; i < sizes_.size(); ++i) {
    const bool empty_batch = sizes_[i] == 0 && schema_.batch == i && schema_.may_be_empty;
    if (!empty_batch && !schema_.sizes[i].limit.allows(sizes_[i]))
      return fmt::format("{} cannot be {}", schema_.size_names[i], sizes_[i]);
  }
  if (recipe_.real_rows &&
      (!may_be_padded() || *recipe_.real_rows < 0 || *recipe_.real_rows > sizes_[*schema_.batch]))
    return fmt::format("the batch cannot have {} real rows", *recipe_.real_rows);
  for (const Requirement& requirement : requirements_of(schema_, recipe_, contract)) {
    if (!requirement.holds(sizes_) || !requirement.holds(real_sizes_))
      return fmt::format("{} must be at least {}", requirement.more.text(), requirement.less.text());
  }
  for (const Argument* argument : arguments_) {
    double span = 1;
    for (const Expression& dimension : argument->shape) {
      if (dimension(real_sizes_) < 0 || dimension(real_sizes_) > dimension(sizes_))
        return fmt::format("{} would have a negative dimension", argument->name);
      span *= static_cast<double>(std::max<int64_t>(1, dimension(sizes_)));
    }
    if (span > most_tensor_elements) return fmt::format("{} would have over 2^26 elements", argument->name);
  }
  return std::nullopt;
}

void Expansion::validate(const Field& field, const Argument& argument) const {
  const Operand instance = operand(argument);
  const Fill& fill = instance.fill;
  const auto check = [&](bool holds, std::string_view key, std::string_view cause) {
    if (!holds) field.fail(fmt::format("arguments.{}.{}", argument.name, key), cause);
  };
  check(argument.domain->pattern_named(fill.pattern).has_value(), "pattern", "is unknown to its domain");
  check(!fill.int64 || argument.has_open_width(), "int64", "the schema fixes this argument's dtype");
  if (const std::optional<std::string> flaw = flaw_in_spacing(instance)) check(false, "gap", *flaw);
  if (fill.values.empty()) return;
  check(argument.role != Role::output, "values", "an output has none");
  check(std::ssize(fill.values) == instance.elements, "values",
        fmt::format("must hold {} numbers", instance.elements));
  const Values& valid = values(argument.index);
  for (std::size_t i = 0; i < valid.size(); ++i) {
    const double literal =
        is_integer(instance.dtype) ? fill.values[i] : nearest(instance.dtype, fill.values[i]);
    if (literal != valid[i]) {
      check(false, "values",
            fmt::format("element {} is {}, which its domain does not allow there", i, fill.values[i]));
    }
  }
}

void Expansion::validate(const Field& field) const {
  const std::vector<std::string_view> size_names(schema_.size_names.begin(), schema_.size_names.end());
  for (const auto& [name, size] : recipe_.sizes) field.check_choice("sizes", name, size_names);
  std::vector<std::string_view> argument_names;
  for (const Argument& argument : schema_.arguments) argument_names.emplace_back(argument.name);
  for (const auto& [name, fill] : recipe_.arguments) field.check_choice("arguments", name, argument_names);
  if (const std::optional<std::string> flaw = flaw_in_sizes()) field.fail("sizes", *flaw);
  const auto is_there = [&](const std::string& name) { return passes(schema_.find(name)->index); };
  if (!schema_.one_of.empty() && std::ranges::none_of(schema_.one_of, is_there))
    field.fail("arguments", fmt::format("must list one of {}", boost::algorithm::join(schema_.one_of, ", ")));
  for (const Argument* argument : arguments_) validate(field, *argument);
  if (const std::optional<std::string> flaw = flaw_in_far(*this)) field.fail("far", *flaw);
}

}  // namespace warpsift::schema
