#include "model/contract.hpp"

#include <stdexcept>

namespace warpsift {

bool Limit::allows(int64_t size) const {
  return size >= min && size <= max && size % multiple_of == 0 && (values.empty() || contains(values, size));
}

void Limit::fields(Field& field) {
  // A target that gives only a maximum keeps the op's minimum.
  field.optional("min", min, field.reading() ? min : 0);
  field.optional("max", max, none);
  field.optional("multiple_of", multiple_of, 1);
  field.optional("values", values);
  field.check_range("min", min, 0, none);
  field.check_range("max", max, min, none);
  field.check_range("multiple_of", multiple_of, 1, none);
  field.check(max / multiple_of * multiple_of >= min, "multiple_of", "has no multiple from min to max");
  for (const int64_t value : values)
    field.check(allows(value), "values", "must obey min, max and multiple_of");
}

const Limit& Contract::limit(std::string_view size) const {
  static const Limit unlimited;
  const auto found = limits.find(std::string(size));
  return found == limits.end() ? unlimited : found->second;
}

const std::string& Contract::rule_text(std::string_view name) const {
  const auto found = rules.find(name);
  if (found == rules.end()) throw std::logic_error("the op declares no rule " + std::string(name));
  return found->second;
}

DType plainest_dtype(const std::vector<DType>& allowed) {
  for (const DType plain : {DType::float32, DType::int32}) {
    if (contains(allowed, plain)) return plain;
  }
  return allowed.front();
}

}  // namespace warpsift
