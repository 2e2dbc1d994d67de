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

void shrink_batch(SpeculationSearch& search) {
  search.attempt([](Speculation& recipe) { recipe.real_rows.reset(); });
  search.lower(search.best().real_rows.value_or(0), 0,
               [](Speculation& recipe, int64_t real) { recipe.real_rows = real; });
  search.lower(search.best().height, 1, [](Speculation& recipe, int64_t height) {
    recipe.height = height;
    if (recipe.real_rows) recipe.real_rows = std::min(*recipe.real_rows, height);
    recipe.requests.resize(std::min(std::ssize(recipe.requests), height));
  });
  if (search.best().requests.size() <= 1) return;
  // In a batch that is as short as it can be, the failure lies in the last row.
  const auto keep_last_row = [&](int64_t height) {
    return search.attempt([=](Speculation& recipe) {
      recipe.requests = {recipe.request_at(recipe.height - 1)};
      recipe.height = height;
    });
  };
  if (!keep_last_row(1)) keep_last_row(search.best().height);
}

void shrink_plumbing(SpeculationSearch& search, const Contract& contract) {
  for (const auto placement : {&Speculation::target_placement, &Speculation::draft_placement}) {
    for (const auto size : {&Placement::row_gap, &Placement::offset}) {
      search.lower(search.best().*placement.*size, 0,
                   [=](Speculation& recipe, int64_t value) { recipe.*placement.*size = value; });
    }
  }
  search.attempt([](Speculation& recipe) { recipe.uniforms = true; });
  search.attempt([](Speculation& recipe) { recipe.bonus_tokens = false; });
  search.attempt([](Speculation& recipe) { recipe.own_drafts = false; });
  search.attempt([](Speculation& recipe) { recipe.offset = 0; });
  shrink_request_map(search);
  search.attempt([](Speculation& recipe) { recipe.draft_tokens_dtype = DType::int32; });
  search.attempt([](Speculation& recipe) { recipe.tokens_dtype = DType::int32; });
  search.attempt([&](Speculation& recipe) { recipe.dtype = plainest(contract.dtypes, DType::float32); });
}

void erase_drafts(Speculation& recipe, int64_t first, int64_t count) {
  recipe.drafts -= count;
  for (Request& request : recipe.requests) {
    request.drafts.erase(request.drafts.begin() + first, request.drafts.begin() + first + count);
  }
}

/// `part(recipe)` is a uniform.
template <class Part>
void simplify_uniform(SpeculationSearch& search, Part part) {
  Speculation start = search.best();
  const float uniform = part(start);
  if (uniform == 0.5F || search.attempt([&](Speculation& recipe) { part(recipe) = 0.5F; })) return;
  for (const float plain : plainer_than(uniform, {0.9F, 0.1F, 0.75F, 0.25F})) {
    if (search.attempt([&](Speculation& recipe) { part(recipe) = plain; })) return;
  }
}

void simplify_request(SpeculationSearch& search, std::size_t index) {
  const auto edit = [&](auto change) {
    return search.attempt([&](Speculation& recipe) { change(recipe.requests[index]); });
  };
  edit([](Request& request) { request.greedy = false; });
  edit([](Request& request) { request.bonus_token = 0; });
  edit([](Request& request) { request.bonus = even_row(); });
  simplify_uniform(search, [=](Speculation& recipe) -> float& { return recipe.requests[index].uniform; });
  for (int64_t i = 0; i < search.best().drafts; ++i) {
    edit([=](Request& request) { request.drafts[i].token = std::max<int64_t>(0, request.drafts[i].token); });
    edit([=](Request& request) { request.drafts[i].draft.reset(); });
    if (!edit([=](Request& request) { request.drafts[i].target = even_row(); })) {
      edit([=](Request& request) {
        Draft& draft = request.drafts[i];
        if (draft.target != even_row() && draft.target.values.empty() && draft.token >= 0)
          draft.target = one_hot_row(draft.token);
      });
    }
    simplify_uniform(search,
                     [=](Speculation& recipe) -> float& { return recipe.requests[index].drafts[i].uniform; });
  }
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

/// The tokens that are named, and the `leaders` likeliest of each distribution.
Tokens essence(Speculation recipe, int64_t leaders) {
  std::set<int64_t> tokens;
  each_token(recipe, [&](int64_t token) { tokens.insert(token); });
  Speculation::each_row(recipe, [&](const Row& row) {
    std::vector<float> values = values_of(recipe.frame(), row);
    std::ranges::replace_if(
        values, [](float value) { return std::isnan(value); }, INFINITY);
    for (int64_t rank = 0; rank < leaders; ++rank) {
      const auto leader = std::ranges::max_element(values);
      tokens.insert(leader - values.begin());
      *leader = -1;
    }
  });
  return {tokens.begin(), tokens.end()};
}

void shrink_vocabulary(SpeculationSearch& search) {
  for (const int64_t leaders : {1, 2, 8, 32}) {
    const Tokens tokens = essence(search.best(), leaders);
    if (std::ssize(tokens) >= std::min(search.best().vocab, most_listed_values)) break;
    if (search.attempt([&](Speculation& recipe) { keep_tokens(recipe, tokens); })) break;
  }
  if (search.best().vocab > most_listed_values) return;
  search.drop(search.best().vocab, [](Speculation& recipe, int64_t first, int64_t count) {
    Tokens tokens(recipe.vocab);
    std::iota(tokens.begin(), tokens.end(), 0);
    tokens.erase(tokens.begin() + first, tokens.begin() + first + count);
    if (!tokens.empty()) keep_tokens(recipe, tokens);
  });
}

/// Takes over what the filter's passes did. Even rows stay as they are, since a recipe leaves those out.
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
  shrink_rows(rows, Domain(of_rows, Verb::filter));
}

}  // namespace

void shrink_speculation(Shrinking<Speculation>& shrinking, const Contract& contract) {
  SpeculationSearch search(shrinking.best(), [&](Speculation candidate) {
    const Speculation& best = shrinking.best();
    candidate.seed = best.seed;
    if (candidate == best || !worth_trying(contract, "vocab", best.vocab, candidate.vocab)) return false;
    // Where the target makes its own uniforms, a smaller case may need another seed to show the same fault.
    const bool by_luck = (contract.takes("seed") || contract.takes("seeds")) && candidate.trials == 0 &&
                         !contract.passes("draw_uniforms", candidate.uniforms);
    for (int tries = by_luck ? 4 : 1; tries > 0; --tries, candidate.seed = (candidate.seed + 1) % 1000) {
      if (shrinking.attempt([&](Speculation& recipe) { recipe = candidate; })) return true;
    }
    return false;
  });
  search.attempt([](Speculation& recipe) { recipe.alone = false; });
  shrink_trials(search);
  shrink_batch(search);
  shrink_plumbing(search, contract);
  search.drop(search.best().drafts, erase_drafts);
  if (search.best().requests.size() <= most_requests_to_edit) {
    shrink_vocabulary(search);
    for (std::size_t i = 0; i < search.best().requests.size(); ++i) simplify_request(search, i);
  }
  shrink_distributions(search, contract);
  for (uint64_t seed = 0; seed < std::min<uint64_t>(8, shrinking.best().seed); ++seed) {
    shrinking.attempt([=](Speculation& recipe) { recipe.seed = seed; });
  }
}

}  // namespace warpsift::sampler
