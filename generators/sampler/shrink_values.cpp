#include <bit>
#include <cmath>
#include <numeric>

#include "generators/sampler/shrink.hpp"

namespace warpsift::sampler {
namespace {

using Search = Shrinking<Recipe>;
using Tokens = std::vector<int64_t>;

constexpr std::size_t most_entries_to_edit = 8;
constexpr int64_t most_values_to_edit = 32;

/// An entry's values, and its tokens from the largest value down.
struct Ranked {
  Ranked(const Recipe& recipe, const Row& row) : values(values_of(recipe, row)), order(values.size()) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t token) {
      return std::isnan(values[token]) ? INFINITY : values[token];
    });
  }

  /// The first `radius`, those within `radius` of the top-k cut, and perhaps the least and the least finite.
  Tokens essence(const Settings& settings, int64_t radius, bool with_least) const {
    const int64_t size = std::ssize(order);
    const int64_t cut = settings.top_k.value_or(size) < size ? *settings.top_k : radius;
    const int64_t finite = size - std::ranges::count(values, -INFINITY);
    Tokens tokens;
    for (int64_t rank = 0; rank < size; ++rank) {
      const bool least = rank == size - 1 || rank == finite - 1;
      if (rank < radius || (rank >= cut - radius && rank < cut + radius) || (with_least && least))
        tokens.push_back(order[rank]);
    }
    std::ranges::sort(tokens);
    return tokens;
  }

  std::vector<float> values;
  Tokens order;
};

/// Gives an entry these values. Probabilities become weights, scaled to the sum that the row had.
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

/// Keeps these tokens, then the least value again up to `vocab`. The top-k cut stays between the same two.
void keep_tokens(const Recipe& recipe, Row& row, const Ranked& ranked, const Tokens& tokens, int64_t vocab) {
  std::vector<float> values(vocab, ranked.values[ranked.order.back()]);
  std::ranges::transform(tokens, values.begin(), [&](int64_t token) { return ranked.values[token]; });
  if (auto& k = row.settings.top_k) {
    const int64_t size = std::ssize(ranked.order);
    const auto kept = [&](int64_t token) { return std::ranges::binary_search(tokens, token); };
    k = *k >= size
            ? *k - size + vocab
            : std::max<int64_t>(1, std::count_if(ranked.order.begin(), ranked.order.begin() + *k, kept));
  }
  set_values(recipe, row, std::move(values));
}

/// The least vocabulary of at least `size` that is worth trying.
int64_t roomy_vocab(int64_t size, const Contract& contract) {
  const Limit& limit = contract.limit("vocab");
  int64_t listed = Limit::none;
  for (const int64_t value : limit.values) listed = value >= size ? std::min(listed, value) : listed;
  if (!limit.values.empty()) return listed;
  size = std::max(size, limit.min);
  if (contains(contract.recompiles_on, "vocab"))
    size = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  return (size + limit.multiple_of - 1) / limit.multiple_of * limit.multiple_of;
}

/// Most failures need only the tokens near a cut and at the ends of the range: tries those alone.
void distil(Search& search, const Contract& contract) {
  const Recipe start = search.best();
  std::vector<Ranked> ranked;
  for (const Row& row : start.rows) ranked.emplace_back(start, row);
  for (int64_t radius = 1; 3 * radius + 2 <= most_listed_values; radius *= 2) {
    for (const bool with_least : {false, true}) {
      std::vector<Tokens> tokens;
      int64_t vocab = 1;
      for (std::size_t i = 0; i < ranked.size(); ++i) {
        tokens.push_back(ranked[i].essence(start.rows[i].settings, radius, with_least));
        vocab = std::max(vocab, roomy_vocab(std::ssize(tokens[i]), contract));
      }
      if (vocab >= start.vocab || vocab > most_listed_values) return;
      const bool smaller = search.attempt([&](Recipe& recipe) {
        for (std::size_t i = 0; i < ranked.size(); ++i)
          keep_tokens(start, recipe.rows[i], ranked[i], tokens[i], vocab);
        recipe.vocab = vocab;
      });
      if (smaller) return;
    }
  }
}

void truncate(Recipe& recipe, int64_t vocab) {
  Recipe::each_settings(recipe, [&](Settings& settings) {
    if (settings.top_k >= vocab)
      settings.top_k = std::max<int64_t>(1, *settings.top_k - recipe.vocab + vocab);
  });
  for (Row& row : recipe.rows) {
    if (row.packed) row.packed = row.packed->first(vocab);
    if (!row.values.empty()) row.values.resize(vocab);
    if (recipe.input == Input::probs && !row.total) row.total = 1;
    for (Patch& patch : row.patches) {
      // A patch near the end stays near the end.
      if (patch.at >= vocab) patch.at = std::max<int64_t>(0, patch.at - recipe.vocab + vocab);
      patch.count = std::min(patch.count, (vocab - 1 - patch.at) / patch.every + 1);
    }
  }
  recipe.vocab = vocab;
}

void erase_tokens(Recipe& recipe, int64_t first, int64_t count) {
  Tokens tokens(recipe.vocab);
  std::iota(tokens.begin(), tokens.end(), 0);
  tokens.erase(tokens.begin() + first, tokens.begin() + first + count);
  if (tokens.empty()) return;
  for (Row& row : recipe.rows) keep_tokens(recipe, row, Ranked(recipe, row), tokens, std::ssize(tokens));
  recipe.vocab -= count;
}

/// For a row that has to stay long: a flat background, and the few tokens that matter where they were.
void simplify_long_row(Search& search, std::size_t index) {
  const auto edit = [&](auto change) {
    return search.attempt([&](Recipe& recipe) { change(recipe.rows[index]); });
  };
  search.drop(std::ssize(search.best().rows[index].patches),
              [=](Recipe& recipe, int64_t first, int64_t count) {
                std::vector<Patch>& patches = recipe.rows[index].patches;
                patches.erase(patches.begin() + first, patches.begin() + first + count);
              });
  edit([](Row& row) { row.variation = 0; });
  const Row start = search.best().rows[index];
  const bool probs = search.best().input == Input::probs;
  if (start.values.empty() && !start.packed && start.fill.pattern == Pattern::constant) return;
  if (edit([&](Row& row) {
        row = {.fill = {.value = probs ? 1.0F : 0.0F}, .total = row.total, .settings = row.settings};
      }))
    return;

  const Ranked ranked(search.best(), start);
  for (const int64_t radius : {1, 2, 4, 16}) {
    Row flat{.fill = {.value = ranked.values[ranked.order.back()]}, .settings = start.settings};
    if (probs) flat.total = start.total.value_or(1);
    for (const int64_t token : ranked.essence(start.settings, radius, false)) {
      flat.patches.push_back(Patch::literal(token, ranked.values[token]));
    }
    if (edit([&](Row& row) { row = flat; })) return;
  }
  if (start.fill.seed > 3) {
    for (uint64_t seed = 0; seed <= 3 && !edit([=](Row& row) { row.fill.seed = seed; }); ++seed) {
    }
  }
}

/// Replaces the values by their places among the distinct ones, which keeps every order and tie.
std::vector<float> as_places(std::vector<float> values, float first) {
  std::vector<float> distinct = values;
  std::erase_if(distinct, [](float value) { return !std::isfinite(value); });
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  for (float& value : values) {
    if (std::isfinite(value))
      value = first + static_cast<float>(std::ranges::lower_bound(distinct, value) - distinct.begin());
  }
  return values;
}

void simplify_listed_row(Search& search, std::size_t index) {
  const auto values = [&] { return search.best().rows[index].values; };
  const auto attempt = [&](const std::vector<float>& plainer) {
    return search.attempt([&](Recipe& recipe) { set_values(recipe, recipe.rows[index], plainer); });
  };
  const auto is_small_integer = [](float value) {
    return !std::isfinite(value) || (value == std::floor(value) && std::abs(value) <= 256);
  };
  if (!std::ranges::all_of(values(), is_small_integer))
    attempt(as_places(values(), search.best().input == Input::probs ? 1 : 0));
  if (search.best().vocab > most_values_to_edit) return;

  for (int64_t token = 0; token < search.best().vocab; ++token) {
    const std::vector<float> start = values();
    for (const float plain : plainer_than(start[token], {0, 1, 2, 3, -1, -2, 10, -10, 100, -100, -1e4F})) {
      if (rounded_to(search.best().dtype, plain) != plain) continue;
      std::vector<float> with_ties = start;
      std::ranges::replace(with_ties, start[token], plain);
      std::vector<float> alone = start;
      alone[token] = plain;
      if ((with_ties != alone && !std::isnan(start[token]) && attempt(with_ties)) || attempt(alone)) break;
    }
  }
  if (search.best().rows[index].total) search.attempt([=](Recipe& recipe) { recipe.rows[index].total = 1; });
}

bool is_listed(const Row& row) { return !row.values.empty() && row.patches.empty() && row.variation == 0; }

}  // namespace

void shrink_values(Shrinking<Recipe>& search, const Domain& domain) {
  if (search.best().rows.size() <= most_entries_to_edit) distil(search, domain.contract);
  if (search.best().vocab > most_values_to_edit || search.best().rows.empty())
    search.lower(search.best().vocab, 1, truncate);
  if (search.best().rows.size() > most_entries_to_edit) return;

  if (search.best().vocab <= most_listed_values) {
    search.attempt([](Recipe& recipe) {
      for (Row& row : recipe.rows) {
        if (!is_listed(row)) row = {.values = values_of(recipe, row), .settings = row.settings};
      }
    });
    search.drop(search.best().vocab, erase_tokens);
  }
  for (std::size_t i = 0; i < search.best().rows.size(); ++i) {
    if (is_listed(search.best().rows[i])) {
      simplify_listed_row(search, i);
    } else {
      simplify_long_row(search, i);
    }
  }
}

}  // namespace warpsift::sampler
