#include "generators/call_form.hpp"

#include <array>

#include "generators/sizes.hpp"

namespace warpsift {

void Placement::fields(Field& field) {
  field.optional("row_gap", row_gap);
  field.optional("offset", offset);
  field.check_range("row_gap", row_gap, 0, 1 << 28);
  field.check_range("offset", offset, 0, 1 << 24);
}

void bind_value_dtype(Field& field, DType& dtype) {
  field.optional("dtype", dtype, DType::float32);
  field.check(contains(std::array{DType::float32, DType::float16, DType::bfloat16}, dtype), "dtype",
              "must be float32, float16 or bfloat16");
}

void bind_index_dtype(Field& field, std::string_view key, DType& dtype, DType fallback) {
  field.optional(key, dtype, fallback);
  field.check(dtype == DType::int32 || dtype == DType::int64, key, "must be int32 or int64");
}

std::optional<std::string> outside(const CallForm& form, const Contract& contract) {
  if (form.dtype && !contains(contract.dtypes, *form.dtype))
    return fmt::format("it takes no {}", name_of(*form.dtype));
  for (const DType dtype : form.index_dtypes) {
    if (!contains(contract.index_dtypes, dtype)) return fmt::format("it takes no {} indices", name_of(dtype));
  }
  if (auto reason = size_outside(contract, form.sizes)) return reason;
  for (const Placement& placement : form.placements) {
    if (placement.row_gap > 0 && !contains(contract.layouts, "row_stride"))
      return "it lacks the layout row_stride";
    if (placement.offset > 0 && !contains(contract.layouts, "offset")) return "it lacks the layout offset";
  }
  for (const auto& [argument, needed] : form.arguments) {
    if (needed && !contract.takes(argument)) return fmt::format("it takes no {}", argument);
  }
  return std::nullopt;
}

Traits traits_where(std::initializer_list<std::pair<std::string_view, bool>> conditions) {
  Traits traits;
  for (const auto& [trait, holds] : conditions) {
    if (holds) traits.emplace(trait);
  }
  return traits;
}

}  // namespace warpsift
