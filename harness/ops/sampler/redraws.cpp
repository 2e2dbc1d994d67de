#include "harness/ops/sampler/redraws.hpp"

#include <fmt/core.h>

#include "generators/noise.hpp"
#include "generators/sampler/draw_follow_ups.hpp"
#include "harness/ops/sampler/arguments.hpp"
#include "harness/ops/sampler/judge.hpp"
#include "harness/ops/sampler/spec.hpp"

namespace warpsift::sampler {
namespace {

constexpr int64_t rows_to_consider = 8;
constexpr std::size_t most_subjects = 2;
constexpr int64_t most_batch_elements = 1 << 22;
/// More than a call can use of its stream, and no multiple of a wrapped counter's period.
constexpr int64_t offset_step = 4 * most_elements + 4;

/// The greatest allowed height up to `wanted`, or else the recipe's own.
int64_t allowed_height(const Recipe& recipe, const Contract& contract, int64_t wanted, int64_t least) {
  const std::string_view name = recipe.draws.empty() ? "rows" : "draws";
  if (contains(contract.recompiles_on, name)) return recipe.outputs();
  const int64_t stride =
      recipe.vocab + std::max(recipe.input_placement.row_gap, recipe.output_placement.row_gap);
  int64_t height = std::min({wanted, most_trials_at_once, most_batch_elements / stride,
                             contract.limit("elements").max / recipe.vocab, contract.limit("draws").max});
  while (height >= least && !contract.limit(name).allows(height)) --height;
  return height >= least ? height : recipe.outputs();
}

}  // namespace

std::vector<Subject> subjects_of(const Recipe& recipe, const Contract& contract) {
  const Rules rules = rules_of(contract, recipe);
  Scratch scratch(recipe.vocab);
  std::vector<Subject> subjects;
  for (int64_t row = 0; row < std::min(recipe.real_outputs(), rows_to_consider); ++row) {
    const std::vector<float> values = values_of(recipe, recipe.row_at(recipe.source_of(row)));
    if (!has_distribution(values, rules.probs)) continue;
    // A filter that is passed as "off" leaves more open than one that is left out.
    const Filters filters =
        filters_of(recipe.settings_of(row), recipe.vocab, contract.takes("top_k"), contract.takes("top_p"));
    const Weights weights(values, filters.temperature, rules);
    Subject subject{row, chances_of(weights, find_survivors(weights, filters, scratch)),
                    std::vector<bool>(recipe.vocab)};
    const auto says_something = [](const Bin& bin) { return bin.chance.high - bin.chance.low < 0.25; };
    if (std::ranges::none_of(subject.chances.bins, says_something)) continue;
    for (const Bin& bin : subject.chances.bins) {
      for (const int token : bin.tokens) subject.possible[token] = true;
    }
    subjects.push_back(std::move(subject));
    if (subjects.size() == most_subjects) break;
  }
  return subjects;
}

Redraws::Redraws(const Recipe& recipe, const Contract& contract, const std::vector<Subject>& subjects,
                 int64_t height, Launcher& launcher)
    : contract_(contract),
      subjects_(subjects),
      launcher_(launcher),
      batch_(recipe),
      first_seed_(recipe.seed) {
  height = allowed_height(recipe, contract, height, std::ssize(subjects));
  const auto subject_at = [&](int64_t row) { return subjects[row % std::ssize(subjects)].row; };
  if (recipe.draws.empty()) {
    batch_.height = height;
    batch_.rows.resize(height);
    for (int64_t row = 0; row < height; ++row) batch_.rows[row] = recipe.row_at(subject_at(row));
  } else {
    batch_.draws.resize(height);
    for (int64_t row = 0; row < height; ++row) batch_.draws[row] = recipe.draws[subject_at(row)];
  }
  Recipe::each_settings(batch_, [](Settings& settings) { settings.uniform.reset(); });
  batch_.real_rows.reset();
  batch_.garbage = 0;
  batch_.log_probs = false;
}

std::vector<int> Redraws::launch(Fresh fresh) {
  const Call& call = prepare(fresh);
  launcher_.launch("run");
  return tokens_of(call);
}

std::vector<int> Redraws::replay(Fresh fresh) {
  const Call& call = prepare(fresh);
  launcher_.replay();
  return tokens_of(call);
}

void Redraws::capture() {
  prepare({});
  launcher_.capture();
}

const Call& Redraws::prepare(Fresh fresh) {
  if (fresh.seed) batch_.seed = noise64(~first_seed_, seeds_used_++) >> 1;
  if (fresh.offset) batch_.offset = (batch_.offset + offset_step) % (int64_t{1} << 52);
  Call& call = launcher_.new_call();
  expand(batch_, contract_, call);
  return call;
}

std::vector<int> Redraws::tokens_of(const Call& call) const {
  const Tensor drawn = call.after("tokens");
  std::vector<int> tokens;
  bool judged = false;
  for (int64_t row = 0; row < height(); ++row) {
    const int64_t token = drawn.integer({row});
    const Subject& subject = subjects_[row % std::ssize(subjects_)];
    if (!judged && (token < 0 || token >= batch_.vocab || !subject.possible[token])) {
      Features unheard;
      Verdict verdict = judge(batch_, contract_, call, unheard);
      if (verdict.failure) {
        verdict.failure->summary += fmt::format(
            " (in a batch of {} copies of row {}{}, with seed {})", height(), subjects_.front().row,
            subjects_.size() > 1 ? fmt::format(" and row {} in turn", subjects_.back().row) : "",
            batch_.seed);
        throw CaseEnded{std::move(verdict)};
      }
      judged = true;
    }
    tokens.push_back(static_cast<int>(token));
  }
  return tokens;
}

}  // namespace warpsift::sampler
