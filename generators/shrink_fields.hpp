// The shrinker that needs no knowledge of an op, because it edits the JSON of a recipe.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "generators/shrinking.hpp"
#include "model/contract.hpp"

namespace warpsift {

/// What an op tells the shrinker of its recipe's keys.
struct FieldHints {
  /// Keys that this shrinker leaves to the op's own passes, at any depth. "rows/values" names only the key
  /// inside `rows`.
  std::vector<std::string_view> kept;
  /// Values of its enums that are plainer than others, the plainest first. The plainest dtypes are implied.
  std::vector<std::string_view> words = {};
};

/// Tries to leave out each key, which gives it its default. Where that loses the failure, it lowers whole
/// numbers, rounds other numbers and tries simpler enum values. `attempt` runs the edited JSON, and returns
/// whether it still fails.
void shrink_json(const std::function<void(Field&)>& write_best, const Contract& contract,
                 const FieldHints& hints, const std::function<bool(const Json&)>& attempt);

template <class Recipe>
void shrink_fields(Shrinking<Recipe>& search, const Contract& contract, const FieldHints& hints) {
  shrink_json([&](Field& field) { field.bind(const_cast<Recipe&>(search.best())); }, contract, hints,
              [&](const Json& json) {
                return search.attempt([&](Recipe& recipe) {
                  Field::read(json, "", [&](Field& field) { field.bind(recipe); });
                });
              });
}

/// Numbers that are easier to read than `value`, the easiest first: those of `usual`, then its roundings.
std::vector<double> plainer_numbers(double value, std::vector<double> usual);

/// The double with the fewest digits that rounds to the same float32.
double shortest_as_float(double value);

/// Whether a size should be tried at this new value. Where each value recompiles, only powers of two are.
bool worth_trying(const Contract& contract, std::string_view size, int64_t before, int64_t after);

}  // namespace warpsift
