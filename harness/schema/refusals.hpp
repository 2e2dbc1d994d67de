#pragma once

#include <string>
#include <utility>
#include <vector>

#include "generators/domains/recipe.hpp"
#include "model/contract.hpp"

namespace warpsift::schema {

/// Variations of a recipe without some things that the contract's `may_refuse` lists, the smallest changes
/// first. Each comes with the names of those things.
std::vector<std::pair<Recipe, std::vector<std::string>>> without_refusable(const Recipe& recipe,
                                                                           const Contract& contract);

}  // namespace warpsift::schema
