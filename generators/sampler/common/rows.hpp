// Lets other ops reuse the rows of sampler.filter, with their patterns, generators and shrink passes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "generators/sampler/common/input_rules.hpp"
#include "generators/sizes.hpp"

namespace warpsift::sampler {

/// Builds a contract of sampler.filter that allows the same rows as `contract`: the same dtypes, vocabularies
/// and `non_finite`.
Contract row_contract(const Contract& contract, Input input);

/// Throws unless `row`, found at `key`, has no filter on and suits the vocabulary.
void check_plain_row(const Field& field, std::string_view key, const Row& row, int64_t vocab, Input input);

/// These draw within the contract. In a recipe, int32 means "the default width", so a target that takes only
/// int64 gets int64.
DType draw_value_dtype(Choices& choices, const Contract& contract);
DType draw_integer_dtype(Choices& choices, const Contract& contract);
Placement draw_input_placement(Choices& choices, const Contract& contract, int64_t vocab);
/// The height of a batch whose rows hold `row_elements` each; now and then 0, if the contract allows it.
int64_t draw_batch_height(Choices& choices, const Scope& scope, int64_t row_elements);

/// Why a call is outside the contract, if it is. The form's first size must be the height. An int32 is always
/// allowed, as explained above.
std::optional<std::string> outside_rows(CallForm form, const Contract& contract);

}  // namespace warpsift::sampler
