// Lends the rows of sampler.filter, with their patterns, generators and shrink passes, to other ops.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "generators/sampler/common/domain.hpp"
#include "generators/sizes.hpp"

namespace warpsift::sampler {

/// The contract of a filter whose rows are those of `contract`: its dtypes, vocabularies and `non_finite`.
Contract row_contract(const Contract& contract, Input input);

/// Throws unless `row`, found at `key`, has no filter on and suits the vocabulary.
void check_plain_row(const Field& field, std::string_view key, const Row& row, int64_t vocab, Input input);

/// Draws within the contract. An int32 is no demand: a target with only int64 gets that.
DType draw_value_dtype(Choices& choices, const Contract& contract);
DType draw_integer_dtype(Choices& choices, const Contract& contract);
Placement draw_input_placement(Choices& choices, const Contract& contract, int64_t vocab);
/// The height of a batch whose rows hold `row_elements` each; now and then 0, if the contract allows it.
int64_t draw_batch_height(Choices& choices, const Scope& scope, int64_t row_elements);

/// Why a call is outside the contract, if it is. The first size is its height, and an int32 is no demand.
std::optional<std::string> outside_rows(CallForm form, const Contract& contract);

}  // namespace warpsift::sampler
