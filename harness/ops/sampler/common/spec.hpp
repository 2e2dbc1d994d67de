#pragma once

#include "generators/sampler/common/recipe.hpp"
#include "model/names.hpp"
#include "model/op_spec.hpp"
#include "reference/sampler/common/rules.hpp"

namespace warpsift::sampler {

BOOST_DEFINE_ENUM_CLASS(FilterOutput, masked, probabilities);

/// What the outputs hold in padding rows. sampler.filter allows only `untouched` and `unspecified`.
BOOST_DEFINE_ENUM_CLASS(Padding, untouched, minus_one, valid_token, unspecified);

/// The arguments and rules of one of the two ops.
OpSpec spec_of(Verb verb);

/// The dtype that a rule names, where "input" stands for the recipe's.
DType dtype_rule(const Contract& contract, std::string_view rule, const Recipe& recipe);

/// What the contract tells the reference about this recipe.
Rules rules_of(const Contract& contract, const Recipe& recipe);

/// The rule of every op that takes `request_ids`.
RuleSpec padding_requests_rule();

/// `OpSpec::spell_out` for what all sampler ops share: empty batches, and whether draws can be counted.
void spell_out_rows(Contract& contract);

}  // namespace warpsift::sampler
