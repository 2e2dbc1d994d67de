// Contracts and recipes from JSON text, and a plain dispatcher on the host for the judges to judge.
#pragma once

#include <any>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "generators/dispatcher/common/recipe.hpp"
#include "harness/op.hpp"

namespace warpsift::dispatcher::test {

/// An op and one contract for it.
struct Subject {
  const Op& op;
  Contract contract;

  /// `declared` is a contract as a target would give it.
  Subject(Verb verb, std::string_view declared);
  Subject(std::string_view op_name, std::string_view declared);

  std::any parse(std::string_view recipe) const;
  std::string text(std::any recipe) const;
  std::any draw(uint64_t seed, int64_t elements) const;
  /// Fills `call` from the recipe, and then its outputs as a correct kernel would.
  void run(const std::any& recipe, Call& call) const;
  Verdict judge(const std::any& recipe, const Call& call) const;
};

/// Shrinks to a fixed point as the harness does, turning down what is invalid, outside or already tried.
std::any shrunk(const Subject& subject, std::any best, const std::function<bool(const std::any&)>& fails);

/// Contracts with every argument of their op.
Subject full_permute();
Subject full_combine();

/// Contracts that differ as widely as real entry points do.
std::vector<Subject> varied_subjects();

/// The batch inside either op's recipe.
Batch batch_of(const std::any& recipe);

}  // namespace warpsift::dispatcher::test
