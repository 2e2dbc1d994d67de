#include "generators/domains/domain.hpp"

#include <algorithm>

#include "generators/noise.hpp"

namespace warpsift::schema {

std::vector<double> Domain::plainer(double value) const {
  std::vector<double> values;
  for (const double small : {0, 1, 2, 3}) {
    if (small < value || value < 0) values.push_back(small);
  }
  for (int64_t step = static_cast<int64_t>(value) / 2; step > 0; step /= 2)
    values.push_back(value - static_cast<double>(step));
  return values;
}

std::optional<std::size_t> Domain::pattern_named(std::string_view pattern) const {
  if (pattern.empty()) return 0;
  const std::span<const std::string_view> all = patterns();
  const auto found = std::ranges::find(all, pattern);
  return found == all.end() ? std::nullopt : std::optional<std::size_t>(found - all.begin());
}

Fill Domain::draw_pattern(Choices& choices) const {
  Fill drawn;
  if (const uint64_t index = choices.below(patterns().size()); index > 0) drawn.pattern = patterns()[index];
  drawn.seed = choices.below(1 << 16);
  return drawn;
}

std::shared_ptr<const Domain> read_domain(Field& field, const Schema& schema, Argument& argument) {
  std::string name;
  field.required("domain", name);
  std::vector<std::string_view> known;
  std::shared_ptr<Domain> domain;
  for (const auto make : {floats_domain, integers_domain, page_table_domain, bit_mask_domain, offsets_domain,
                          lengths_domain, number_domain, integer_domain, size_domain, count_domain}) {
    std::unique_ptr<Domain> each = make();
    if (known.emplace_back(each->name()) == name) domain = std::move(each);
  }
  field.check_choice("domain", name, known);
  domain->read(field, schema, argument);
  return domain;
}

void read_as_integers(const Field& field, Argument& argument) {
  argument.kind = ArgumentKind::integers;
  field.check(!argument.dtype || is_integer(*argument.dtype), "dtype", "must be int32, int64 or uint8");
}

void each_line(const Operand& operand, Values& values,
               const std::function<void(uint64_t, uint32_t, std::span<double>)>& visit) {
  const Shape& shape = operand.shape;
  Shape origin = operand.fill.origin;
  origin.resize(shape.size());
  for (int64_t line = 0; line * shape.back() < std::ssize(values); ++line) {
    uint64_t key = noise64(operand.fill.seed, operand.argument.stream);
    int64_t rest = line;
    for (std::size_t dimension = shape.size() - 1; dimension-- > 0; rest /= shape[dimension])
      key = noise64(key, rest % shape[dimension] + origin[dimension]);
    visit(key, static_cast<uint32_t>(origin.back()),
          std::span(values).subspan(line * shape.back(), shape.back()));
  }
}

bool is_hole(const Fill& fill, uint64_t key, uint32_t coordinate) {
  return fill.holes > 0 && (noise32(~key, coordinate / fill.hole_run) % fill.holes == 0) != fill.inverted;
}

}  // namespace warpsift::schema
