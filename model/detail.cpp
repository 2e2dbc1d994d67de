#include "model/detail.hpp"

#include <cmath>

namespace warpsift {
namespace {

void attach(Failure& failure, Detail detail) {
  failure.detail = std::make_shared<const Detail>(std::move(detail));
}

}  // namespace

bool ValueRange::holds(double value) const {
  return std::isnan(low) ? std::isnan(value) : low <= value && value <= high;
}

void ValueRange::fields(Field& field) {
  field.required("low", low);
  field.required("high", high);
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
  detail.figures.push_back(std::move(figure));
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
