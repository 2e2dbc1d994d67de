// Shortens rows.
#include <bit>
#include <cmath>
#include <numeric>

#include "generators/sampler/common/shrink_passes.hpp"

namespace warpsift::sampler {
namespace {

using Search = Shrinking<Recipe>;
using Tokens = std::vector<int64_t>;

constexpr std::size_t most_entries_to_edit = 8;

/// An entry's values, and its tokens from the largest value down.
struct Ranked {
  Ranked(const Recipe& recipe, const Row& row) : values(values_of(recipe, row)), order(values.size()) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t token) {
      return std::isnan(values[token]) ? INFINITY : values[token];
    });
  }

  /// The tokens that most likely matter: the largest `radius`, those within `radius` ranks of the top-k cut,
  /// and with `with_least` the least and the least finite.
  Tokens key_tokens(const Settings& settings, int64_t radius, bool with_least) const {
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

/// Keeps only these tokens, and pads the row to `vocab` with its least value. k is adjusted so that the cut
/// stays between the same two tokens.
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
int64_t least_vocab_from(int64_t size, const Contract& contract) {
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
void keep_key_tokens(Search& search, const Contract& contract) {
  const Recipe start = search.best();
  std::vector<Ranked> ranked;
  for (const Row& row : start.rows) ranked.emplace_back(start, row);
  for (int64_t radius = 1; 3 * radius + 2 <= most_listed_values; radius *= 2) {
    for (const bool with_least : {false, true}) {
      std::vector<Tokens> tokens;
      int64_t vocab = 1;
      for (std::size_t i = 0; i < ranked.size(); ++i) {
        tokens.push_back(ranked[i].key_tokens(start.rows[i].settings, radius, with_least));
        vocab = std::max(vocab, least_vocab_from(std::ssize(tokens[i]), contract));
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
  erase_run(tokens, first, count);
  if (tokens.empty()) return;
  for (Row& row : recipe.rows) keep_tokens(recipe, row, Ranked(recipe, row), tokens, std::ssize(tokens));
  recipe.vocab -= count;
}

/// Simplifies a row that has to stay long. It tries a flat background with the few tokens that matter left in
/// place.
void simplify_long_row(Search& search, std::size_t index) {
  const auto edit = [&](auto change) {
    return search.attempt([&](Recipe& recipe) { change(recipe.rows[index]); });
  };
  search.drop(std::ssize(search.best().rows[index].patches),
              [=](Recipe& recipe, int64_t first, int64_t count) {
                erase_run(recipe.rows[index].patches, first, count);
              });
  edit([](Row& row) { row.variation = 0; });
  const Row start = search.best().rows[index];
  const bool probs = search.best().input == Input::probs;
  // Under a filter, equal values would be a tie that the failure may not need.
  const bool filtered = start.settings.top_k || start.settings.top_p;
  const Row plain{.fill = {filtered ? FillPattern::ramp : FillPattern::constant, probs ? 1.0F : 0.0F},
                  .total = start.total,
                  .settings = start.settings};
  if (start == plain || edit([&](Row& row) { row = plain; })) return;
  if (start.values.empty() && !start.packed && start.fill.pattern == FillPattern::constant) return;

  const Ranked ranked(search.best(), start);
  for (const int64_t radius : {1, 2, 4, 16}) {
    Row flat{.fill = {.value = ranked.values[ranked.order.back()]}, .settings = start.settings};
    if (probs) flat.total = start.total.value_or(1);
    for (const int64_t token : ranked.key_tokens(start.settings, radius, false)) {
      flat.patches.push_back(Patch::literal(token, ranked.values[token]));
    }
    if (edit([&](Row& row) { row = flat; })) return;
  }
  for (uint64_t seed = 0; seed < std::min<uint64_t>(4, search.best().rows[index].fill.seed); ++seed) {
    edit([=](Row& row) { row.fill.seed = seed; });
  }
}

bool is_listed(const Row& row) { return !row.values.empty() && row.patches.empty() && row.variation == 0; }

}  // namespace

void shrink_rows(Shrinking<Recipe>& search, const InputRules& rules) {
  if (search.best().rows.size() <= most_entries_to_edit) keep_key_tokens(search, rules.contract);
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
