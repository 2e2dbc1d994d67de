// Makes listed values easier to read.
#include <cmath>
#include <numeric>

#include "generators/sampler/common/shrink_passes.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t most_values_to_edit = 32;

std::vector<float> distinct_finite(std::vector<float> values) {
  std::erase_if(values, [](float value) { return !std::isfinite(value); });
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

/// Replaces the nth least finite value by `value_at(n)`. If that rises with n, every order and tie stays.
template <class ValueAt>
std::vector<float> by_place(std::vector<float> values, ValueAt value_at) {
  const std::vector<float> distinct = distinct_finite(values);
  for (float& value : values) {
    if (std::isfinite(value)) value = value_at(std::ranges::lower_bound(distinct, value) - distinct.begin());
  }
  return values;
}

/// Makes the two closest values 1 and its successor, and puts the others `spacing` apart. Tiny numbers would
/// suggest an underflow where only their closeness matters.
std::vector<float> around_one(const std::vector<float>& values, DType dtype, float spacing) {
  const std::vector<float> distinct = distinct_finite(values);
  int64_t pair = 0;
  for (int64_t i = 1; i + 1 < std::ssize(distinct); ++i) {
    if (distinct[i + 1] - distinct[i] < distinct[pair + 1] - distinct[pair]) pair = i;
  }
  return by_place(values, [&](int64_t place) {
    if (place == pair || place == pair + 1) return stepped(dtype, 1, place - pair);
    return spacing * static_cast<float>(place - pair);
  });
}

/// Numbers the finite values from the least up, and among equals from the last back, so that no two tie.
std::vector<float> untied(const std::vector<float>& values, float least) {
  std::vector<float> places = values;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    places[i] = least;
    for (std::size_t j = 0; j < values.size(); ++j) {
      if (std::isfinite(values[j]) && (values[j] < values[i] || (values[j] == values[i] && j > i)))
        ++places[i];
    }
  }
  return places;
}

bool is_small_integer(float value) {
  return !std::isfinite(value) || (value == std::floor(value) && std::abs(value) <= 256);
}

bool is_tiny(float value) { return value != 0 && std::abs(value) < 1e-6F; }

}  // namespace

void set_values(const Recipe& recipe, Row& row, std::vector<float> values) {
  Row changed = exact_row(DType::float32, values);
  changed.settings = row.settings;
  if (recipe.input == Input::probs) {
    const double old_sum = std::accumulate(row.values.begin(), row.values.end(), 0.0);
    const bool was_scaled =
        old_sum >= 0.25 && old_sum <= 4 && std::abs(old_sum - 1) > 4 * unit_roundoff(recipe.dtype);
    changed.total = row.total.value_or(was_scaled ? static_cast<float>(old_sum) : 1);
    if (std::accumulate(values.begin(), values.end(), 0.0) == *changed.total) changed.total.reset();
  }
  row = std::move(changed);
}

void simplify_listed_row(Shrinking<Recipe>& search, std::size_t index) {
  const auto values = [&] { return search.best().rows[index].values; };
  const auto attempt = [&](const std::vector<float>& plainer) {
    return search.attempt([&](Recipe& recipe) { set_values(recipe, recipe.rows[index], plainer); });
  };
  const bool probs = search.best().input == Input::probs;
  const float least = probs ? 1 : 0;

  // A tie is part of a finding's id, so one stays only if the failure needs it.
  const std::vector<float> apart = untied(values(), least);
  if (distinct_finite(apart).size() > distinct_finite(values()).size()) attempt(apart);
  if (!std::ranges::all_of(values(), is_small_integer) &&
      !attempt(by_place(values(), [=](int64_t place) { return least + static_cast<float>(place); }))) {
    attempt(by_place(values(), [=](int64_t) { return least; }));
  }
  for (const float spacing : {1.0F, 100.0F, 1e4F}) {
    if (!probs && std::ranges::any_of(values(), is_tiny))
      attempt(around_one(values(), search.best().dtype, spacing));
  }
  if (search.best().vocab > most_values_to_edit) return;

  for (int64_t token = 0; token < search.best().vocab; ++token) {
    const std::vector<float> start = values();
    for (const double number :
         plainer_numbers(start[token], {0, 1, 2, 3, -1, -2, 10, -10, 100, -100, -1e4})) {
      const auto plain = static_cast<float>(number);
      const bool new_tie = plain != start[token] && contains(start, plain);
      if (new_tie || rounded_to(search.best().dtype, plain) != plain) continue;
      std::vector<float> alone = start;
      alone[token] = plain;
      std::vector<float> with_equals = alone;
      std::ranges::replace(with_equals, start[token], plain);
      if (attempt(alone) || (with_equals != alone && attempt(with_equals))) break;
    }
  }
  if (search.best().rows[index].total) search.attempt([=](Recipe& recipe) { recipe.rows[index].total = 1; });
}

}  // namespace warpsift::sampler
