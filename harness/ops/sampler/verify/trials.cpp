// The `trials` of sampler.verify: how often each draft is accepted, and each token emitted.
#include <fmt/format.h>

#include "generators/sampler/common/draw_follow_ups.hpp"
#include "harness/ops/sampler/common/follow_up.hpp"
#include "harness/ops/sampler/common/redraws.hpp"
#include "harness/ops/sampler/verify/arguments.hpp"
#include "harness/ops/sampler/verify/judge.hpp"
#include "reference/sampler/common/weights.hpp"
#include "reference/sampler/verify/reference.hpp"

namespace warpsift::sampler {
namespace {

/// The expected frequencies among the rows that get as far as one position.
struct Stage {
  Chance accepted{0, 0};
  std::vector<Bin> tokens;
  /// Whether `tokens` covers all rows that get here. Otherwise it covers only those that end here.
  bool counts_accepted = false;
};
using Stages = std::vector<Stage>;

/// The stages up to the first draft that is never accepted. The list is empty if a distribution is missing.
Stages stages_of(const Speculation& recipe, const Request& request, const Contract& contract) {
  const VerifyRules rules{.summation = contract.rule<Summation>("summation")};
  const Recipe frame = recipe.frame();
  Stages stages;
  bool open = true;
  for (int64_t at = 0; at <= recipe.drafts; ++at) {
    const Draft* const draft = at < recipe.drafts ? &request.drafts[at] : nullptr;
    const std::vector<float> p = values_of(frame, draft != nullptr ? draft->target : request.bonus);
    const std::vector<float> q = values_of(frame, draft != nullptr ? draft->proposal() : Row{});
    if (!has_distribution(p, true) || (draft != nullptr && draft->draft && !has_distribution(q, true)))
      return {};
    if (!open) continue;

    Stage& stage = stages.emplace_back();
    if (draft != nullptr && draws_own_drafts(recipe, contract)) {
      stage = {acceptance_of_drawn(p, q, rules), emitted_bins(p, q, rules), true};
    } else if (draft != nullptr &&
               (draft->token >= 0 || contract.rule<EarlyStop>("early_stop") != EarlyStop::bonus)) {
      if (draft->token >= 0) stage.accepted = acceptance(p, q, draft->token);
      stage.tokens = replacement_bins(p, q, rules);
    } else if (!contract.passes("bonus_tokens", recipe.bonus_tokens)) {
      stage.tokens = bonus_bins(p, rules);
    }
    open = stage.accepted.high > 0;
  }
  return stages;
}

/// An upper bound on the chance of any one row of tokens.
double likeliest_ending(const Stages& stages) {
  double reached = 1;
  double likeliest = 0;
  for (const Stage& stage : stages) {
    double token = stage.tokens.empty() ? 1 : 0;
    for (const Bin& bin : stage.tokens) token = std::max(token, bin.chance.high);
    if (stage.counts_accepted) return token;
    likeliest = std::max(likeliest, reached * (1 - stage.accepted.low) * token);
    reached *= stage.accepted.high;
  }
  return likeliest;
}

/// Copies of one request. The outcomes are all of `tokens`, row by row.
class RequestCopies final : public Redraws {
 public:
  RequestCopies(const Speculation& recipe, const Contract& contract, int64_t row, const Stages& stages,
                int64_t wanted, Launcher& launcher)
      : Redraws(launcher, recipe.seed, recipe.offset),
        contract_(contract),
        batch_(recipe),
        row_(row),
        likeliest_(likeliest_ending(stages)) {
    batch_.requests = {recipe.requests[row]};
    batch_.requests[0].request_seed.reset();
    batch_.real_rows.reset();
    batch_.height = height_of_copies(batch_sizes_of(recipe), contract, wanted, 1);
  }

  int64_t height() const override { return batch_.height; }
  double likeliest(int64_t /*row*/) const override { return likeliest_; }

 private:
  void fill(Call& call, uint64_t seed, int64_t offset) override {
    batch_.seed = seed;
    batch_.offset = offset;
    expand_speculation(batch_, contract_, call);
  }

  std::vector<int> outcomes(const Call& call) const override {
    Features unused_features;
    require(judge_verify(batch_, contract_, call, unused_features), fmt::format("row {}", row_));
    const Tensor tokens = call.after("tokens");
    std::vector<int> all;
    for (int64_t row = 0; row < height(); ++row) {
      for (int64_t at = 0; at <= batch_.drafts; ++at)
        all.push_back(static_cast<int>(tokens.integer({row, at})));
    }
    return all;
  }

  const Contract& contract_;
  Speculation batch_;
  int64_t row_;
  double likeliest_;
};

/// For each stage, the hits of its acceptance and then of its bins. Each counts only the rows that got there.
std::vector<Hits> count_hits(Redraws& redraws, const Stages& stages, const Speculation& recipe,
                             int64_t draws) {
  const int64_t positions = recipe.drafts + 1;
  std::vector<int64_t> by_token(positions * recipe.vocab);
  std::vector<int64_t> reached(positions + 1);
  while (reached[0] < draws) {
    const std::vector<int> tokens = redraws.launch({.seed = true, .offset = true});
    for (int64_t first = 0; first < std::ssize(tokens); first += positions) {
      for (int64_t at = 0; at < positions && tokens[first + at] >= 0; ++at) {
        ++reached[at];
        const bool is_last = at == recipe.drafts || tokens[first + at + 1] < 0;
        if (is_last || (at < std::ssize(stages) && stages[at].counts_accepted))
          ++by_token[at * recipe.vocab + tokens[first + at]];
      }
    }
  }
  std::vector<Hits> hits;
  for (int64_t at = 0; at < std::ssize(stages); ++at) {
    hits.push_back({reached[at + 1], reached[at]});
    for (const Bin& bin : stages[at].tokens) {
      Hits& seen =
          hits.emplace_back(Hits{0, reached[at] - (stages[at].counts_accepted ? 0 : reached[at + 1])});
      for (const int token : bin.tokens) seen.hits += by_token[at * recipe.vocab + token];
    }
  }
  return hits;
}

Verdict check_frequencies(Redraws& redraws, const Stages& stages, const Speculation& recipe, int64_t row) {
  std::vector<Chance> chances;
  std::vector<std::pair<std::size_t, const Bin*>> owners;
  for (std::size_t at = 0; at < stages.size(); ++at) {
    chances.push_back(stages[at].accepted);
    owners.emplace_back(at, nullptr);
    for (const Bin& bin : stages[at].tokens) {
      chances.push_back(bin.chance);
      owners.emplace_back(at, &bin);
    }
  }
  std::vector<Hits> first;
  const auto draw = [&](int64_t draws) {
    std::vector<Hits> hits = count_hits(redraws, stages, recipe, draws);
    if (first.empty()) first = hits;
    return hits;
  };
  if (const auto deviation = find_deviation(chances, recipe.trials, draw)) {
    const auto [at, bin] = owners[deviation->bin];
    const std::string place = fmt::format("row {}, position {}: ", row, at);
    const Chance chance = chances[deviation->bin];
    return Verdict::fail(
        bin == nullptr ? misdrawn("acceptance_rate", place + "the draft must be accepted in",
                                  "rows that get there", chance, deviation->seen)
                       : misdrawn("frequencies", place + tokens_text(*bin) + " must get",
                                  stages[at].counts_accepted ? "rows that get there" : "rows that end there",
                                  chance, deviation->seen));
  }

  // A bin that only a share of the rows can hit holds only that share of the mass.
  double shift = 0;
  for (std::size_t i = 0; i < chances.size(); ++i) {
    if (first[i].draws == 0) continue;
    const double share = static_cast<double>(first[i].draws) / static_cast<double>(first[0].draws);
    shift = std::max(shift, share * std::min(1.0, least_shift(chances[i], first[i].draws, chances.size())));
  }
  return {.least_shift = shift < 1 ? shift : 0};
}

}  // namespace

Verdict check_trials(const Speculation& recipe, const Contract& contract, Launcher& launcher) {
  if (!draws_independently(contract) || passes_uniforms(contract, recipe.uniforms)) return Verdict::pass();
  // Pick the request whose tokens are the least predictable.
  int64_t row = 0;
  Stages stages;
  double likeliest = 0.999;
  for (int64_t i = 0; i < std::ssize(recipe.requests); ++i) {
    Stages own = recipe.requests[i].greedy ? Stages{} : stages_of(recipe, recipe.requests[i], contract);
    if (own.empty() || likeliest_ending(own) >= likeliest) continue;
    row = i;
    stages = std::move(own);
    likeliest = likeliest_ending(stages);
  }
  if (stages.empty()) return Verdict::pass();

  RequestCopies few(recipe, contract, row, stages, randomness_check_height, launcher);
  if (auto verdict = check_randomness(few, contract)) return std::move(*verdict);
  RequestCopies many(recipe, contract, row, stages, recipe.trials, launcher);
  return check_frequencies(many, stages, recipe, row);
}

}  // namespace warpsift::sampler
