#include "model/verdict.hpp"

#include "model/detail.hpp"

namespace warpsift {

void Failure::fields(Field& field) {
  field.required("check", check);
  field.required("rule", rule);
  field.required("summary", summary);
  field.required("expected", expected);
  field.required("actual", actual);
  bind_detail(field, *this);
}

void Verdict::fields(Field& field) {
  field.required("outcome", outcome);
  field.optional("failure", failure);
  field.optional("reason", reason);
  field.optional("least_shift", least_shift);
}

}  // namespace warpsift
