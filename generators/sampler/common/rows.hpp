// Lends the rows of sampler.filter, with their patterns, generators and shrink passes, to other ops.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "generators/sampler/common/domain.hpp"
#include "generators/sizes.hpp"

namespace warpsift::sampler {

/// The contract of a filter whose rows are those of `contract`: its dtypes, vocabularies and `non_finite`.
Contract row_contract(const Contract& contract, Input input);

/// Throws unless `row`, found at `key`, has no filter on and suits the vocabulary.
void check_plain_row(const Field& field, std::string_view key, const Row& row, int64_t vocab, Input input);

/// Bind a dtype of values, and one of indices.
void bind_value_dtype(Field& field, DType& dtype);
void bind_integer_dtype(Field& field, std::string_view key, DType& dtype);

/// Draws within the contract. An int32 is no demand: a target with only int64 gets that.
DType draw_value_dtype(Choices& choices, const Contract& contract);
DType draw_integer_dtype(Choices& choices, const Contract& contract);
Placement draw_input_placement(Choices& choices, const Contract& contract, int64_t vocab);
/// The height of a batch whose rows hold `row_elements` each; now and then 0, if the contract allows it.
int64_t draw_batch_height(Choices& choices, const Scope& scope, int64_t row_elements);

/// The form of a call, apart from its values.
struct CallForm {
  DType dtype;
  int64_t height;
  std::vector<std::pair<std::string_view, int64_t>> sizes;
  std::vector<DType> index_dtypes;
  std::vector<Placement> placements;
  std::vector<std::pair<std::string_view, bool>> arguments;  ///< Optional ones, and whether each is needed.
};

/// Why a call of this form is outside the contract, if it is.
std::optional<std::string> outside(const CallForm& form, const Contract& contract);

}  // namespace warpsift::sampler
