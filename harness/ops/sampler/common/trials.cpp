// The `trials` of sampler.sample: how often each token is drawn.
#include <fmt/format.h>

#include "generators/sampler/common/draw_follow_ups.hpp"
#include "harness/ops/sampler/common/arguments.hpp"
#include "harness/ops/sampler/common/follow_up.hpp"
#include "harness/ops/sampler/common/judge.hpp"
#include "harness/ops/sampler/common/redraws.hpp"
#include "harness/ops/sampler/common/spec.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t rows_to_consider = 8;
constexpr std::size_t most_tested_rows = 2;

/// An output row whose token is random, and whose frequencies are tested.
struct TestedRow {
  int64_t row;
  Chances chances;
  std::vector<bool> possible;  ///< By token.
};
using TestedRows = std::vector<TestedRow>;

TestedRows tested_rows_of(const Recipe& recipe, const Contract& contract) {
  const Rules rules = rules_of(contract, recipe);
  Scratch scratch(recipe.vocab);
  TestedRows tested_rows;
  for (int64_t row = 0; row < std::min(recipe.real_row_count(), rows_to_consider); ++row) {
    const std::vector<float> values = values_of(recipe, recipe.row_at(recipe.source_of(row)));
    if (!has_distribution(values, rules.probs)) continue;
    // A filter that is passed as "off" leaves more open than one that is left out.
    const Filters filters =
        filters_of(recipe.settings_of(row), recipe.vocab, contract.takes("top_k"), contract.takes("top_p"));
    const Weights weights(values, filters.temperature, rules);
    TestedRow tested{row, chances_of(weights, find_survivors(weights, filters, scratch)),
                     std::vector<bool>(recipe.vocab)};
    const auto says_something = [](const Bin& bin) { return bin.chance.high - bin.chance.low < 0.25; };
    if (std::ranges::none_of(tested.chances.bins, says_something)) continue;
    for (const Bin& bin : tested.chances.bins) {
      for (const int token : bin.tokens) tested.possible[token] = true;
    }
    tested_rows.push_back(std::move(tested));
    if (tested_rows.size() == most_tested_rows) break;
  }
  return tested_rows;
}

/// A batch that repeats the tested rows in turn. The outcome of a row is its token.
class RowCopies final : public Redraws {
 public:
  RowCopies(const Recipe& recipe, const Contract& contract, const TestedRows& tested_rows, int64_t wanted,
            Launcher& launcher)
      : Redraws(launcher, recipe.seed, recipe.offset),
        contract_(contract),
        tested_rows_(tested_rows),
        batch_(recipe) {
    const int64_t height =
        height_of_copies(batch_sizes_of(recipe), contract, wanted, std::ssize(tested_rows));
    if (recipe.draws.empty()) {
      batch_.height = height;
      batch_.rows.resize(height);
      for (int64_t row = 0; row < height; ++row) {
        batch_.rows[row] = recipe.row_at(tested_row_at(row).row);
        batch_.rows[row].settings = recipe.settings_of(tested_row_at(row).row);
      }
    } else {
      batch_.draws.resize(height);
      for (int64_t row = 0; row < height; ++row)
        batch_.draws[row] = {recipe.source_of(tested_row_at(row).row),
                             recipe.settings_of(tested_row_at(row).row)};
    }
    // Each copy is a request of its own, with its own seed. An unused slot keeps `request_ids` in the call.
    if (RequestMap& map = batch_.request_ids; !map.rows_each.empty())
      map = {.unused = std::max<int64_t>(1, map.unused), .order = map.order, .dtype = map.dtype};
    Recipe::each_settings(batch_, [](Settings& settings) {
      settings.uniform.reset();
      settings.request_seed.reset();
    });
    batch_.real_rows.reset();
    batch_.garbage = 0;
    batch_.far = batch_.far_output = batch_.far_dense = 0;
    batch_.log_probs = false;
  }

  int64_t height() const override { return batch_.outputs(); }
  double likeliest(int64_t row) const override { return tested_row_at(row).chances.likeliest; }

 private:
  const TestedRow& tested_row_at(int64_t row) const { return tested_rows_[row % std::ssize(tested_rows_)]; }

  void fill(Call& call, uint64_t seed, int64_t offset) override {
    batch_.seed = seed;
    batch_.offset = offset;
    expand(batch_, contract_, call);
  }

  std::vector<int> outcomes(const Call& call) const override {
    const Tensor drawn = call.after("tokens");
    std::vector<int> tokens;
    bool suspect = false;
    for (int64_t row = 0; row < height(); ++row) {
      const int64_t token = drawn.integer({row});
      suspect = suspect || token < 0 || token >= batch_.vocab || !tested_row_at(row).possible[token];
      tokens.push_back(static_cast<int>(token));
    }
    if (!suspect) return tokens;
    Features unused_features;
    require(judge(batch_, contract_, call, unused_features),
            tested_rows_.size() > 1
                ? fmt::format("rows {} and {} in turn", tested_rows_[0].row, tested_rows_[1].row)
                : fmt::format("row {}", tested_rows_[0].row));
    return tokens;
  }

  const Contract& contract_;
  const TestedRows& tested_rows_;
  Recipe batch_;
};

/// Counts the hits of every tested row's bins, in their order.
std::vector<Hits> count_hits(Redraws& redraws, const TestedRows& tested_rows, int64_t draws) {
  std::vector<std::vector<int64_t>> by_token(tested_rows.size(),
                                             std::vector<int64_t>(tested_rows[0].possible.size()));
  std::vector<int64_t> totals(tested_rows.size());
  for (int64_t made = 0; made < draws; made += redraws.height()) {
    const std::vector<int> tokens = redraws.launch({.seed = true, .offset = true});
    for (std::size_t row = 0; row < tokens.size(); ++row) {
      ++by_token[row % tested_rows.size()][tokens[row]];
      ++totals[row % tested_rows.size()];
    }
  }
  std::vector<Hits> hits;
  for (std::size_t i = 0; i < tested_rows.size(); ++i) {
    for (const Bin& bin : tested_rows[i].chances.bins) {
      Hits& seen = hits.emplace_back(Hits{0, totals[i]});
      for (const int token : bin.tokens) seen.hits += by_token[i][token];
    }
  }
  return hits;
}

Verdict check_frequencies(Redraws& redraws, const TestedRows& tested_rows, int64_t trials) {
  std::vector<Chance> chances;
  std::vector<std::pair<const TestedRow*, const Bin*>> owners;
  for (const TestedRow& tested : tested_rows) {
    for (const Bin& bin : tested.chances.bins) {
      chances.push_back(bin.chance);
      owners.emplace_back(&tested, &bin);
    }
  }
  const auto draw = [&](int64_t draws) { return count_hits(redraws, tested_rows, draws); };
  if (const auto deviation = find_deviation(chances, trials, draw)) {
    const auto [tested, bin] = owners[deviation->bin];
    return Verdict::fail(misdrawn("frequencies",
                                  fmt::format("row {}: {} must get", tested->row, tokens_text(*bin)), "draws",
                                  bin->chance, deviation->seen));
  }

  const int64_t launches = (trials + redraws.height() - 1) / redraws.height();
  const int64_t draws_each = launches * (redraws.height() / std::ssize(tested_rows));
  double least = 1;
  for (const TestedRow& tested : tested_rows) {
    double in_any_bin = 0;
    for (const Bin& bin : tested.chances.bins)
      in_any_bin = std::max(in_any_bin, least_shift(bin.chance, draws_each, chances.size()));
    least = std::min(least, in_any_bin);
  }
  return {.least_shift = least < 1 ? least : 0};
}

}  // namespace

Verdict check_trials(const Recipe& recipe, const Contract& contract, Launcher& launcher) {
  if (!draws_independently(contract)) return Verdict::pass();
  const TestedRows tested_rows = tested_rows_of(recipe, contract);
  if (tested_rows.empty()) return Verdict::pass();
  RowCopies few(recipe, contract, tested_rows, randomness_check_height, launcher);
  if (auto verdict = check_randomness(few, contract)) return std::move(*verdict);
  RowCopies many(recipe, contract, tested_rows, recipe.trials, launcher);
  return check_frequencies(many, tested_rows, recipe.trials);
}

}  // namespace warpsift::sampler
