#include "model/detail.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace warpsift {
namespace {

void attach(Failure& failure, Detail detail) {
  failure.detail = std::make_shared<const Detail>(std::move(detail));
}

}  // namespace

uint64_t bits_of(DType dtype, const std::byte* element) {
  uint64_t bits = 0;
  std::memcpy(&bits, element, size_of(dtype));
  return bits;
}

bool ValueRange::holds(double value) const {
  return std::isnan(low) ? std::isnan(value) : low <= value && value <= high;
}

void ValueRange::fields(Field& field) {
  field.required("low", low);
  field.required("high", high);
}

bool Condition::matches(double value) const {
  return std::ranges::any_of(values, [=](const ValueRange& range) { return range.holds(value); }) != negated;
}

void Condition::fields(Field& field) {
  field.required("tensor", tensor);
  field.required("index", index);
  field.required("values", values);
  field.optional("negated", negated);
  field.optional("length", length, 1);
  field.optional("fewest", fewest, 1);
  field.optional("most", most, 1);
  field.optional("bits", bits);
  field.optional("calls_back", calls_back);
}

Condition Elements::are_within(double low, double high) const {
  return {tensor, index, {{low, high}}, false, length, length, length};
}

Condition Elements::are_among(std::span<const int64_t> values) const {
  Condition condition{tensor, index, {}, false, length, length, length};
  for (const int64_t value : values)
    condition.values.push_back({static_cast<double>(value), static_cast<double>(value)});
  return condition;
}

Condition Elements::are_not(double value) const {
  return {tensor, index, {{value, value}}, true, length, length, length};
}

Condition Elements::count(double value, int64_t fewest, int64_t most) const {
  return {tensor, index, {{value, value}}, false, length, fewest, most};
}

void Claim::fields(Field& field) {
  holds.fields(field);
  field.optional("given", given);
}

void Figure::Cell::fields(Field& field) {
  field.required("text", text);
  field.optional("mark", mark);
}

void Figure::Row::fields(Field& field) {
  field.required("label", label);
  field.required("cells", cells);
}

void Figure::fields(Field& field) {
  field.required("title", title);
  field.required("rows", rows);
  field.optional("bars", bars);
  field.optional("cut", cut);
  field.optional("legend", legend);
  field.check(!rows.empty(), "rows", "must not be empty");
  field.check(bars.empty() || bars.size() == rows[0].cells.size(), "bars", "must have one for each column");
}

Window window_around(int64_t focus, int64_t width, int64_t size) {
  const int64_t first = std::clamp<int64_t>(focus - width / 2, 0, std::max<int64_t>(0, size - width));
  return {first, std::min(size, first + width)};
}

const Detail& detail_of(const Failure& failure) {
  static const Detail none;
  return failure.detail ? *failure.detail : none;
}

Failure with_claim(Failure failure, Claim claim) {
  attach(failure, {std::move(claim), detail_of(failure).figures});
  return failure;
}

Failure with_figure(Failure failure, Figure figure) {
  Detail detail = detail_of(failure);
  detail.figures.insert(detail.figures.begin(), std::move(figure));
  attach(failure, std::move(detail));
  return failure;
}

void bind_detail(Field& field, Failure& failure) {
  Detail detail = detail_of(failure);
  field.optional("claim", detail.claim);
  field.optional("figures", detail.figures);
  if (field.reading()) attach(failure, std::move(detail));
}

}  // namespace warpsift
