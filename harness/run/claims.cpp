#include "harness/run/claims.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <stdexcept>

#include "harness/run/elements.hpp"

namespace warpsift {
namespace {

constexpr int64_t excerpt_columns = 8;
constexpr uint64_t poison_bits = std::to_integer<uint64_t>(poison) * 0x0101010101010101;

/// The elements of a tensor that differ from `index` in the last dimension alone.
class Line {
 public:
  Line(const Tensor& tensor, const Shape& index) : one_{tensor.dtype()}, first_(tensor.address()) {
    const Shape& strides = tensor.layout().strides;
    for (std::size_t i = 0; i + 1 < index.size(); ++i) first_ += index[i] * strides[i] * size_of(one_.dtype);
    stride_ = strides.back() * size_of(one_.dtype);
  }

  std::byte* address(int64_t column) const { return first_ + column * stride_; }
  double number(int64_t column) const { return Tensor(one_, address(column)).number(); }
  uint64_t bits(int64_t column) const { return bits_of(one_.dtype, address(column)); }
  bool is_poison(int64_t column) const {
    return bits(column) == poison_bits >> (64 - 8 * size_of(one_.dtype));
  }
  bool matches(const Condition& condition, int64_t column) const {
    return condition.matches(condition.bits ? static_cast<double>(bits(column)) : number(column));
  }

 private:
  Layout one_;
  std::byte* first_;
  int64_t stride_;
};

/// Such as "0, 2 to 5".
std::string values_text(const Condition& condition, DType dtype) {
  const auto text = [&](double value) {
    if (condition.bits) {
      const auto bits = static_cast<uint64_t>(value);
      if (bits == poison_bits >> (64 - 8 * size_of(dtype))) return std::string("unwritten");
      return element_text(dtype, reinterpret_cast<const std::byte*>(&bits), 0);
    }
    if (!is_integer(dtype)) return fmt::to_string(static_cast<float>(value));
    return value == static_cast<double>(poison_bits) ? "unwritten" : fmt::format("{:.0f}", value);
  };
  std::vector<std::string> parts;
  for (const auto& [low, high] : condition.values)
    parts.push_back(low < high ? fmt::format("{} to {}", text(low), text(high)) : text(low));
  return fmt::format("{}{}", condition.negated ? "not " : "", fmt::join(parts, ", "));
}

/// What a condition on many elements asks, for the end of a title.
std::string count_text(const Condition& condition, DType dtype) {
  const int64_t fewest = condition.fewest;
  const int64_t most = condition.most;
  if (condition.negated && fewest == condition.length) {
    Condition opposite = condition;
    opposite.negated = false;
    opposite.fewest = opposite.most = 0;
    return count_text(opposite, dtype);
  }
  const std::string count = fewest == condition.length ? "all"
                            : most == 0                ? "none"
                            : fewest == most           ? fmt::to_string(most)
                            : fewest == 0              ? fmt::format("at most {}", most)
                            : most == condition.length ? fmt::format("at least {}", fewest)
                                                       : fmt::format("{} to {}", fewest, most);
  return fmt::format(": of the elements {} to {}, {} must be {}", condition.index.back(),
                     condition.index.back() + condition.length - 1, count, values_text(condition, dtype));
}

/// Draws the elements around the first of `wrong`, which lists the columns that break the condition.
Figure excerpt(const Call& call, const Condition& condition, const std::vector<int64_t>& wrong) {
  const Call::Argument& argument =
      *std::ranges::find(call.arguments(), condition.tensor, &Call::Argument::name);
  const DType dtype = argument.layout.dtype;
  const Line before(call.before(argument), condition.index);
  const Line after(call.after(argument), condition.index);
  const int64_t focus = wrong.empty() ? condition.index.back() : wrong.front();
  int64_t size = argument.layout.shape.back();
  // A list on the host ends where its poison begins.
  while (argument.on_host && size > focus + 1 && after.is_poison(size - 1)) --size;
  const auto [first, end] = window_around(focus, excerpt_columns, size);

  const bool single = condition.length == 1;
  Figure::Row head{"index"};
  Figure::Row was{"before"};
  Figure::Row expected{"expected"};
  Figure::Row actual{"actual"};
  for (int64_t column = first; column < end; ++column) {
    const bool is_wrong = std::ranges::binary_search(wrong, column);
    const bool blank = argument.role == Role::output && after.is_poison(column);
    head.cells.push_back({fmt::to_string(column)});
    if (argument.role != Role::output) was.cells.push_back({element_text(dtype, before.address(column), 0)});
    expected.cells.push_back(is_wrong ? Figure::Cell{values_text(condition, dtype), Mark::strong}
                                      : Figure::Cell{});
    actual.cells.push_back(
        {blank ? "unwritten" : element_text(dtype, after.address(column), 0), is_wrong ? Mark::wrong
                                                                              : blank  ? Mark::faint
                                                                                       : Mark::plain});
  }

  std::string place;
  for (std::size_t i = 0; i + 1 < condition.index.size(); ++i)
    place += fmt::format("{}, ", condition.index[i]);
  Figure figure{fmt::format("{}[{}{}:{}]{}", condition.tensor, place, first, end,
                            single ? "" : count_text(condition, dtype)),
                {std::move(head)}};
  if (!was.cells.empty()) figure.rows.push_back(std::move(was));
  if (single) figure.rows.push_back(std::move(expected));
  figure.rows.push_back(std::move(actual));
  return figure;
}

}  // namespace

Failure claiming(Failure failure, const Call& call, Condition holds, std::vector<Condition> given) {
  const Line after(call.after(holds.tensor), holds.index);
  std::vector<int64_t> matching;
  std::vector<int64_t> others;
  for (int64_t column = holds.index.back(); column < holds.index.back() + holds.length; ++column)
    (after.matches(holds, column) ? matching : others).push_back(column);
  const int64_t count = std::ssize(matching);
  if (holds.fewest <= count && count <= holds.most) return failure;

  // If the condition asks only that some of the elements match, no single one is to blame.
  if (holds.fewest < holds.length) others.clear();
  Figure figure = excerpt(call, holds, count > holds.most ? matching : others);
  return with_claim(with_figure(std::move(failure), std::move(figure)), {std::move(holds), std::move(given)});
}

Failure claiming_otherwise(Failure failure, const Call& call, const Elements& elements) {
  std::vector<Condition> given = as_seen(call, elements);
  Condition last = given.back();
  given.pop_back();
  last.negated = true;
  return claiming(std::move(failure), call, std::move(last), std::move(given));
}

std::vector<Condition> as_seen(const Call& call, const Elements& elements) {
  const Line after(call.after(elements.tensor), elements.index);
  std::vector<Condition> conditions;
  for (Elements one{elements.tensor, elements.index}; std::ssize(conditions) < elements.length;
       ++one.index.back())
    conditions.push_back(one.are(after.number(one.index.back())));
  return conditions;
}

Condition unwritten(const Call& call, const Elements& elements) {
  return equal_bits(call, elements, reinterpret_cast<const std::byte*>(&poison_bits));
}

Elements element_at(const Call& call, const std::byte* after) {
  for (const Call::Argument& argument : call.arguments()) {
    const std::byte* const storage = call.storage_after(argument);
    if (after >= storage && after < storage + argument.bytes)
      return {argument.name, element_index(argument.layout, after - storage)};
  }
  throw std::logic_error("the byte belongs to no argument");
}

Condition equal_bits(const Call& call, const Elements& element, const std::byte* wanted) {
  const Layout one{call.after(element.tensor).dtype()};
  // A double holds all the bits of the narrower dtypes only.
  if (size_of(one.dtype) == 8) return element.are(Tensor(one, const_cast<std::byte*>(wanted)).number());
  Condition condition = element.are(static_cast<double>(bits_of(one.dtype, wanted)));
  condition.bits = true;
  return condition;
}

}  // namespace warpsift
