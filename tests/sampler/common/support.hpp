#pragma once

#include <string>
#include <string_view>

#include "generators/sampler/common/recipe.hpp"
#include "harness/op.hpp"

namespace warpsift::sampler::test {

const Op& op_of(Verb verb);

/// The op's defaults under a contract's JSON.
Contract contract_from(Verb verb, std::string_view json);

/// A contract with every key drawn.
Contract random_contract(Verb verb, Choices& choices);

Recipe recipe_from(Verb verb, std::string_view json);
std::string text_of(const Recipe& recipe);
std::string text_of(Verb verb, Contract contract);

/// Whether a recipe passes the checks of the case format.
bool is_valid(const Recipe& recipe);

/// Expands a recipe, lets `kernel` fill the outputs, and judges them.
Verdict run(const Recipe& recipe, const Contract& contract, const std::function<void(const Call&)>& kernel);

/// A correct sampler that sorts, and rounds as the contract says that it may. It knows only the call and the
/// contract, and shares no code with the reference.
void sorting_sampler(const Call& call, const Contract& contract);

}  // namespace warpsift::sampler::test
