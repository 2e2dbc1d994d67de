// Contracts for the dispatcher tests, and a correct permute and combine on the host to test the judges with.
#pragma once

#include <any>
#include <string_view>
#include <vector>

#include "generators/dispatcher/common/recipe.hpp"
#include "tests/op_under_contract.hpp"

namespace warpsift::dispatcher::test {

/// A dispatcher op under one contract.
struct Subject : OpUnderContract {
  using OpUnderContract::OpUnderContract;
  Subject(Verb verb, std::string_view contract_json);

  std::any draw(uint64_t seed, int64_t elements) const;
  /// Fills `call` from the recipe, and then its outputs as a correct kernel would.
  void run(const std::any& recipe, Call& call) const;
  Verdict judge(const std::any& recipe, const Call& call) const;
};

/// Contracts with every argument of their op.
Subject full_permute();
Subject full_combine();

/// Contracts that differ as widely as real entry points do.
std::vector<Subject> varied_subjects();

/// The batch inside a recipe of permute or combine.
Batch batch_of(const std::any& recipe);

}  // namespace warpsift::dispatcher::test
