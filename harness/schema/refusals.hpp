#pragma once

#include <string>
#include <utility>
#include <vector>

#include "generators/domains/recipe.hpp"
#include "model/contract.hpp"

namespace warpsift::schema {

/// Gives variations of a recipe that avoid features in the contract's `may_refuse`, the smallest changes
/// first. Each comes with the names of the features that it avoids.
std::vector<std::pair<Recipe, std::vector<std::string>>> without_refusable(const Recipe& recipe,
                                                                           const Contract& contract);

}  // namespace warpsift::schema
