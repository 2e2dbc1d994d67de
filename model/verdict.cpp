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

void Witness::fields(Field& field) {
  field.required("call", call);
  field.required("control", control);
  field.optional("tensor", tensor);
  field.optional("index", index);
  field.optional("control_index", control_index);
}

void Verdict::fields(Field& field) {
  field.required("outcome", outcome);
  field.optional("failure", failure);
  field.optional("reason", reason);
  field.optional("least_shift", least_shift);
  field.optional("refused", refused);
  field.optional("witness", witness);
}

}  // namespace warpsift
