#include "generators/domains/schema.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cctype>

#include "generators/domains/domain.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift::schema {
namespace {

constexpr std::size_t most_parts = 48;
constexpr std::size_t most_dimensions = 6;

/// Names become variables in a repro, and parts of file names.
void check_name(const Field& field, const std::string& name, std::string_view further_letters = "_") {
  const auto allowed = [&](unsigned char letter) {
    return std::isalnum(letter) != 0 || contains(further_letters, static_cast<char>(letter));
  };
  if (name.empty() || name.size() > 60 || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ||
      !std::ranges::all_of(name, allowed)) {
    field.fail("name",
               fmt::format("must be a letter and then up to 59 letters, digits and \"{}\"", further_letters));
  }
}

Expression expression_of(Field& field, const Schema& schema) {
  Json json;
  field.bind(json);
  field.check(json.is_string() || json.is_number_integer(), "",
              "must be a whole number or an expression of sizes");
  try {
    return schema.parse(json.is_string() ? json.get<std::string>() : json.dump());
  } catch (const InputError& error) {
    field.fail("", error.what());
  }
}

std::vector<Expression> read_expressions(Field& field, std::string_view key, const Schema& schema) {
  std::vector<Expression> expressions;
  std::vector<int64_t> places;
  field.member(key, [&](Field& list) {
    list.bind_each(places,
                   [&](Field& item, int64_t&) { expressions.push_back(expression_of(item, schema)); });
  });
  return expressions;
}

void read_size(Field& field, Schema& schema) {
  std::string name;
  field.required("name", name);
  check_name(field, name);
  field.check(!contains(schema.size_names, name) && name != "elements", "name", "is taken");
  const std::optional<Expression> min = read_expression(field, "min", schema);
  const std::optional<Expression> max = read_expression(field, "max", schema);
  schema.size_names.push_back(name);

  Size& size = schema.sizes.emplace_back(Size{.limit = {.min = 1, .max = INT32_MAX}, .has_max = !!max});
  Limit& limit = size.limit;
  if (min && min->sizes().empty()) limit.min = (*min)({});
  if (max && max->sizes().empty()) limit.max = (*max)({});
  if (min && !min->sizes().empty()) schema.requirements.push_back({schema.parse(name), *min});
  if (max && !max->sizes().empty()) schema.requirements.push_back({*max, schema.parse(name)});
  field.optional("multiple_of", limit.multiple_of, 1);
  field.optional("values", limit.values);
  field.optional("typical", size.typical);
  field.check_range("min", limit.min, 0, INT32_MAX);
  field.check_range("max", limit.max, std::max<int64_t>(1, limit.min), INT32_MAX);
  field.check_range("multiple_of", limit.multiple_of, 1, INT32_MAX);
  field.check(limit.max / limit.multiple_of * limit.multiple_of >= std::max<int64_t>(1, limit.min),
              "multiple_of", "has no multiple from min to max");
  for (const auto& [key, list] : {std::pair{"values", &limit.values}, {"typical", &size.typical}}) {
    for (const int64_t value : *list) {
      if (!limit.allows(value)) field.fail(key, fmt::format("{} breaks the size's other bounds", value));
    }
  }

  size.allows_zero = (!min || limit.min == 0) && (limit.values.empty() || contains(limit.values, 0));
  bool padded = false;
  field.optional("padded", padded);
  if (!padded) return;
  field.check(!schema.padded, "padded", "only one size of an op may be padded");
  schema.padded = true;
  schema.batch = schema.sizes.size() - 1;
}

void read_presence(Field& field, const Schema& schema, Argument& argument) {
  field.optional("optional", argument.optional);
  argument.leader = argument.index;
  if (const std::optional<std::size_t> leader = read_link(field, "with", schema, "")) {
    field.check(schema.arguments[*leader].optional, "with", "must name an optional argument");
    argument.optional = true;
    argument.leader = schema.arguments[*leader].leader;
  }
  const std::vector<Expression> equal = read_expressions(field, "otherwise_equal", schema);
  if (equal.empty()) return;
  field.check(argument.optional && equal.size() == 2 && equal[0].as_size() && equal[1].as_size(),
              "otherwise_equal", "must name two sizes, on an optional argument");
  argument.otherwise_equal = {equal[0].sizes()[0], equal[1].sizes()[0]};
}

void read_tensor_keys(Field& field, const Schema& schema, Argument& argument) {
  field.check(!argument.shape.empty() && argument.shape.size() <= most_dimensions, "shape",
              "must have 1 to 6 dimensions");
  for (std::size_t i = 1; i < argument.shape.size() && schema.padded; ++i) {
    field.check(!argument.shape[i].mentions(*schema.batch), "shape",
                "a padded size may be used only in the first dimension");
  }
  field.optional("contiguous", argument.contiguous);
  if (const std::optional<std::size_t> like = read_link(field, "strides_of", schema, "")) {
    const Argument& leader = schema.arguments[*like];
    field.check(std::ranges::equal(argument.shape, leader.shape, {}, &Expression::text, &Expression::text),
                "strides_of", "must name an argument of the same shape");
    argument.layout_leader = leader.layout_leader;
  }
  field.optional("exact", argument.exact);
  field.check(!argument.exact || argument.is_result(), "exact",
              "is for outputs and tensors changed in place");
  field.optional("given", argument.given);
  field.optional("padding", argument.padding);
  field.check(!argument.given || argument.role == Role::output, "given", "is for outputs");
  field.check(!argument.padding || (argument.role == Role::output && schema.padded &&
                                    argument.shape[0].mentions(*schema.batch)),
              "padding", "is for outputs whose rows are those of a padded size");
}

void read_argument(Field& field, Schema& schema) {
  Argument argument{.index = schema.arguments.size()};
  argument.layout_leader = argument.index;
  field.required("name", argument.name);
  check_name(field, argument.name);
  argument.stream = XXH3_64bits(argument.name.data(), argument.name.size());
  constexpr std::array reserved{"workspace", "stream", "bytes"};
  field.check(schema.find(argument.name) == nullptr && !contains(reserved, argument.name), "name",
              "is taken");
  field.optional("meaning", argument.meaning);
  field.optional("role", argument.role);
  read_presence(field, schema, argument);
  argument.shape = read_expressions(field, "shape", schema);
  field.optional("dtype", argument.dtype);
  argument.domain = read_domain(field, schema, argument);
  if (argument.is_tensor()) {
    read_tensor_keys(field, schema, argument);
  } else {
    field.check(argument.shape.empty() && !argument.dtype && !argument.is_result(), "domain",
                "a host number is an input without a shape or a dtype");
  }
  schema.arguments.push_back(std::move(argument));
}

/// Finds the batch size: the first size that is only ever a first dimension, and that no index ranges over.
std::optional<std::size_t> find_batch(const Schema& schema) {
  for (std::size_t size = 0; size < schema.sizes.size(); ++size) {
    const auto uses_otherwise = [&](const Argument& argument) {
      const Expression* const range = argument.domain->indexed_range();
      return (range != nullptr && range->mentions(size)) ||
             std::ranges::count_if(argument.shape, [&](const Expression& each) {
               return &each != argument.shape.data() && each.mentions(size);
             }) > 0;
    };
    if (std::ranges::any_of(schema.arguments, [&](const Argument& each) { return each.has_rows(size); }) &&
        std::ranges::none_of(schema.arguments, uses_otherwise))
      return size;
  }
  return std::nullopt;
}

void check_whole(const Field& field, const Schema& schema) {
  field.check(std::ranges::any_of(schema.arguments, &Argument::is_result), "arguments",
              "there is nothing to judge: none is an output or is changed in place");
  for (const std::string& name : schema.one_of) {
    const Argument* const argument = schema.find(name);
    if (argument == nullptr || !argument->optional)
      field.fail("one_of", fmt::format("{:.60} is no optional argument", name));
  }
  const auto marks = [&](const Argument& argument) {
    return argument.domain->marks_padding(schema, argument);
  };
  if (!schema.padded || std::ranges::any_of(schema.arguments, marks)) return;
  for (const Argument& argument : schema.arguments) {
    if (!argument.is_result() || argument.shape[0].mentions(*schema.batch)) continue;
    field.fail("arguments",
               fmt::format("{} would take in the padding rows of {}, since no argument tells a kernel which "
                           "those are; add a count of real rows, or a sentinel",
                           argument.name, schema.size_names[*schema.batch]));
  }
}

/// Reads each item of a list by itself, so that a message names the item and not its number.
void read_parts(Field& field, std::string_view key, const std::string& label, Schema& schema,
                void (*read)(Field&, Schema&)) {
  std::vector<Json> parts;
  field.optional(key, parts);
  field.check(parts.size() <= most_parts, key, "must hold at most 48");
  for (const Json& part : parts) {
    const bool named = part.is_object() && part.contains("name") && part["name"].is_string();
    const std::string source = fmt::format("{} {:.60}", label, named ? part["name"].get<std::string>() : "?");
    Field::read(part, source, [&](Field& each) { each.object([&] { read(each, schema); }); });
  }
}

}  // namespace

Shape Argument::shape_at(const Sizes& sizes) const {
  Shape extents;
  for (const Expression& dimension : shape) extents.push_back(dimension(sizes));
  return extents;
}

int64_t Argument::elements_at(const Sizes& sizes) const {
  double count = 1;
  for (const Expression& dimension : shape) count *= static_cast<double>(dimension(sizes));
  return static_cast<int64_t>(std::clamp<double>(count, 0, Expression::largest));
}

void Rule::fields(Field& field) {
  field.required("name", name);
  check_name(field, name);
  field.required("values", values);
  field.check(values.size() >= 2, "values", "must list two or more");
  field.optional("meaning", meaning);
}

const Argument* Schema::find(std::string_view argument) const {
  const auto found = std::ranges::find(arguments, argument, &Argument::name);
  return found == arguments.end() ? nullptr : &*found;
}

std::optional<Expression> read_expression(Field& field, std::string_view key, const Schema& schema) {
  std::optional<Expression> expression;
  field.member(key, [&](Field& member) { expression = expression_of(member, schema); });
  return expression;
}

std::optional<std::size_t> read_link(Field& field, std::string_view key, const Schema& schema,
                                     std::string_view domain) {
  std::string name;
  field.optional(key, name);
  if (name.empty()) return std::nullopt;
  const Argument* const linked = schema.find(name);
  if (linked == nullptr) field.fail(key, fmt::format("{:.60} is not an argument that comes before it", name));
  if (!domain.empty() && (linked->domain->name() != domain || linked->role == Role::output))
    field.fail(key, fmt::format("{} must be an input of the domain {}", name, domain));
  return linked->index;
}

Schema read_schema(const Json& json, std::string_view source) {
  Schema schema{.json = std::make_shared<const Json>(json)};
  Field::read(json, source, [&](Field& field) {
    field.object([&] {
      field.required("name", schema.name);
      check_name(field, schema.name, "_.-");
      field.optional("summary", schema.summary);
      read_parts(field, "sizes", fmt::format("{}: size", source), schema, read_size);
      read_parts(field, "arguments", fmt::format("{}: argument", source), schema, read_argument);
      field.optional("rules", schema.rules);
      field.optional("one_of", schema.one_of);
      schema.work = read_expression(field, "work", schema);
    });
    check_whole(field, schema);
  });
  if (!schema.batch) schema.batch = find_batch(schema);
  schema.may_be_empty = schema.batch && schema.sizes[*schema.batch].allows_zero;
  return schema;
}

}  // namespace warpsift::schema
