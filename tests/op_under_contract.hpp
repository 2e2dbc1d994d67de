// Reads, writes and shrinks the recipes of a built-in op without starting a worker.
#pragma once

#include <any>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "harness/op.hpp"
#include "model/errors.hpp"
#include "model/json.hpp"

namespace warpsift {

/// A built-in op and one contract for it.
struct OpUnderContract {
  const Op& op;
  Contract contract;

  /// `contract_json` is a contract as a target would declare it.
  OpUnderContract(std::string_view op_name, std::string_view contract_json)
      : op(*find_op(op_name)), contract(default_contract(op.spec)) {
    Field::read(parse_json(contract_json, "contract"), "contract",
                [&](Field& field) { bind_contract(field, op.spec, contract); });
  }

  /// Reads a recipe's JSON. Throws InputError if the recipe is invalid.
  std::any parse(std::string_view json) const {
    std::any recipe;
    Field::read(parse_json(json, "recipe"), "recipe", [&](Field& field) { op.bind(field, recipe); });
    return recipe;
  }

  /// Writes a recipe's JSON. Throws InputError if the recipe is invalid.
  std::string text(std::any recipe) const {
    return compact_text(Field::write([&](Field& field) { op.bind(field, recipe); }));
  }

  /// Runs the op's shrinker until it makes no progress. Like the harness, it rejects a candidate that is
  /// invalid, outside the contract or already tried.
  std::any shrink(std::any recipe, const std::function<bool(const std::any&)>& fails) const {
    std::set<std::string> tried{text(recipe)};
    for (bool progress = true; std::exchange(progress, false);) {
      op.shrink(std::any(recipe), contract, [&](const std::any& candidate) {
        try {
          if (!tried.insert(text(candidate)).second) return false;
        } catch (const InputError&) {
          return false;
        }
        if (op.outside(candidate, contract) || !fails(candidate)) return false;
        recipe = candidate;
        return progress = true;
      });
    }
    return recipe;
  }
};

}  // namespace warpsift
