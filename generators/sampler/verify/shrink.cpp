// The shrinker of sampler.verify. The passes on single distributions are those of sampler.filter.
#include <cmath>
#include <numeric>
#include <set>

#include "generators/sampler/common/draw_follow_ups.hpp"
#include "generators/sampler/common/shrink_passes.hpp"
#include "generators/sampler/verify/recipe.hpp"

namespace warpsift::sampler {
namespace {

using SpeculationSearch = Shrinking<Speculation>;
using Tokens = std::vector<int64_t>;

constexpr std::size_t most_requests_to_edit = 8;

template <class Visit>
void each_token(Speculation& recipe, Visit visit) {
  for (Request& request : recipe.requests) {
    visit(request.bonus_token);
    for (Draft& draft : request.drafts) {
      if (draft.token >= 0) visit(draft.token);
    }
  }
}

void erase_drafts(Speculation& recipe, int64_t first, int64_t count) {
  recipe.drafts -= count;
  for (Request& request : recipe.requests) erase_run(request.drafts, first, count);
}

void simplify_request(SpeculationSearch& search, const Contract& contract, std::size_t index) {
  Shrinking<Request> request(search.best().requests[index], [&](const Request& plainer) {
    return search.attempt([&](Speculation& recipe) { recipe.requests[index] = plainer; });
  });
  request.attempt([](Request& plainer) { plainer.bonus = even_row(); });
  for (int64_t i = 0; i < search.best().drafts; ++i) {
    const auto edit = [&](auto change) {
      return request.attempt([&](Request& each) { change(each.drafts[i]); });
    };
    edit([](Draft& draft) { draft.token = std::max<int64_t>(0, draft.token); });
    edit([](Draft& draft) { draft.draft.reset(); });
    edit([](Draft& draft) { draft.target = even_row(); });
    edit([](Draft& draft) {
      if (draft.target != even_row() && draft.target.values.empty() && draft.token >= 0)
        draft.target = one_hot_row(draft.token);
    });
  }
  shrink_fields(request, contract, {.kept = {"token", "target", "draft", "bonus", "request_seed"}});
}

/// Keeps these tokens, which are in order, in every distribution. A row that loses all its mass becomes even.
void keep_tokens(Speculation& recipe, const Tokens& tokens) {
  const Recipe frame = recipe.frame();
  Speculation::each_row(recipe, [&](Row& row) {
    if (row == even_row()) return;
    const std::vector<float> all = values_of(frame, row);
    std::vector<float> kept;
    for (const int64_t token : tokens) kept.push_back(all[token]);
    const auto massless = [](const std::vector<float>& values) {
      return std::ranges::count(values, 0.0F) == std::ssize(values);
    };
    if (massless(kept) && !massless(all)) {
      row = even_row();
    } else {
      set_values(frame, row, std::move(kept));
    }
  });
  recipe.vocab = std::ssize(tokens);
  each_token(recipe, [&](int64_t& token) {
    token = std::min<int64_t>(std::ranges::lower_bound(tokens, token) - tokens.begin(), recipe.vocab - 1);
  });
}

/// The tokens that most likely matter: drafts, bonus tokens, and the `top_count` likeliest of each
/// distribution.
Tokens key_tokens(Speculation recipe, int64_t top_count) {
  std::set<int64_t> tokens;
  each_token(recipe, [&](int64_t token) { tokens.insert(token); });
  Speculation::each_row(recipe, [&](const Row& row) {
    std::vector<float> values = values_of(recipe.frame(), row);
    std::ranges::replace_if(
        values, [](float value) { return std::isnan(value); }, INFINITY);
    for (int64_t rank = 0; rank < top_count; ++rank) {
      const auto largest = std::ranges::max_element(values);
      tokens.insert(largest - values.begin());
      *largest = -1;
    }
  });
  return {tokens.begin(), tokens.end()};
}

void shrink_vocabulary(SpeculationSearch& search) {
  for (const int64_t top_count : {1, 2, 8, 32}) {
    const Tokens tokens = key_tokens(search.best(), top_count);
    if (std::ssize(tokens) >= std::min(search.best().vocab, most_listed_values)) break;
    if (search.attempt([&](Speculation& recipe) { keep_tokens(recipe, tokens); })) break;
  }
  if (search.best().vocab > most_listed_values) return;
  search.drop(search.best().vocab, [](Speculation& recipe, int64_t first, int64_t count) {
    Tokens tokens(recipe.vocab);
    std::iota(tokens.begin(), tokens.end(), 0);
    erase_run(tokens, first, count);
    if (!tokens.empty()) keep_tokens(recipe, tokens);
  });
}

/// Copies the result of sampler.filter's passes back into the recipe. Rows of equal probabilities stay, since
/// a recipe's JSON leaves those out.
void adopt(Speculation& recipe, const Recipe& distributions) {
  auto next = distributions.rows.begin();
  Speculation::each_row(recipe, [&](Row& row) {
    if (row != even_row()) row = *next;
    ++next;
  });
  // As with patches, a token near the end stays near the end.
  each_token(recipe, [&](int64_t& token) {
    if (token >= distributions.vocab)
      token = std::max<int64_t>(0, token - recipe.vocab + distributions.vocab);
  });
  recipe.vocab = distributions.vocab;
}

void shrink_distributions(SpeculationSearch& search, const Contract& contract) {
  Shrinking<Recipe> rows(search.best().distributions(), [&](const Recipe& candidate) {
    return search.attempt([&](Speculation& recipe) { adopt(recipe, candidate); });
  });
  const Contract of_rows = row_contract(contract, Input::probs);
  shrink_rows(rows, InputRules(of_rows, Verb::filter));
}

}  // namespace

void shrink_speculation(Shrinking<Speculation>& shrinking, const Contract& contract) {
  const auto makes_own_uniforms = [&](const Speculation& recipe) {
    return (contract.takes("seed") || contract.takes("seeds")) && recipe.trials == 0 &&
           !contract.passes("draw_uniforms", recipe.uniforms);
  };
  shrink_seeded(shrinking, contract, makes_own_uniforms, [&](SpeculationSearch& search) {
    shrink_trials(search);
    search.attempt([](Speculation& recipe) {
      for (Request& request : recipe.requests) request.request_seed.reset();
    });
    shrink_fields(search, contract, {.kept = {"vocab", "requests", "drafts", "height", "seed", "trials"}});
    shrink_height(search, &Speculation::requests, &Speculation::request_at);
    search.drop(search.best().drafts, erase_drafts);
    if (search.best().requests.size() <= most_requests_to_edit) {
      shrink_vocabulary(search);
      for (std::size_t i = 0; i < search.best().requests.size(); ++i) simplify_request(search, contract, i);
    }
    shrink_distributions(search, contract);
  });
}

}  // namespace warpsift::sampler
