// The shrinker of sampler.select. The passes on the scores are those of sampler.filter.
#include "generators/far.hpp"
#include "generators/sampler/common/shrink_passes.hpp"
#include "generators/sampler/select/recipe.hpp"

namespace warpsift::sampler {
namespace {

using SelectionSearch = Shrinking<Selection>;

/// Cuts the scores that do not compete out of a batch of one row.
void cut_to_length(Selection& recipe) {
  if (recipe.height != 1 || recipe.length_of(0) == 0) return;
  std::vector<float> values = values_of(recipe.scores(), recipe.rows[0].scores);
  recipe.vocab = recipe.length_of(0);
  values.resize(recipe.vocab);
  Row& row = recipe.rows[0].scores;
  // A pattern reads better than the many values that it stands for.
  if (row.values.empty() && !row.packed) {
    std::erase_if(row.patches, [&](const Patch& patch) { return patch.last() >= recipe.vocab; });
  } else {
    row = exact_row(recipe.dtype, std::move(values));
  }
  recipe.rows[0].length.reset();
  recipe.rows[0].start = 0;
  recipe.max_length.reset();
  recipe.tail.reset();
}

void shrink_lengths(SelectionSearch& search) {
  search.attempt([](Selection& recipe) {
    for (RaggedRow& row : recipe.rows) row.length.reset();
    recipe.tail.reset();
  });
  if (search.best().ragged()) search.attempt(cut_to_length);
  search.attempt([](Selection& recipe) { recipe.tail.reset(); });
  if (search.best().tail) search.attempt([](Selection& recipe) { recipe.tail = 100; });
}

/// Copies the result of sampler.filter's passes back into the recipe. A row that got shorter loses its tail,
/// or with `keep_tails` some competing scores.
void adopt(Selection& recipe, const Recipe& scores, bool keep_tails) {
  const int64_t lost = keep_tails ? recipe.vocab - scores.vocab : 0;
  recipe.vocab = scores.vocab;
  if (recipe.max_length) recipe.max_length = std::min(*recipe.max_length, recipe.vocab);
  recipe.top_k = scores.rows.front().settings.top_k.value_or(recipe.top_k);
  for (std::size_t i = 0; i < recipe.rows.size(); ++i) {
    RaggedRow& row = recipe.rows[i];
    row.scores = scores.rows[i];
    row.scores.settings = {};
    row.start = std::min(row.start, recipe.vocab - 1);
    if (row.length) row.length = std::clamp<int64_t>(*row.length - lost, 0, recipe.vocab - row.start);
  }
}

void shrink_scores(SelectionSearch& search, const Contract& contract) {
  Shrinking<Recipe> scores(search.best().scores(), [&](const Recipe& candidate) {
    return search.attempt([&](Selection& recipe) { adopt(recipe, candidate, false); }) ||
           search.attempt([&](Selection& recipe) { adopt(recipe, candidate, true); });
  });
  const Contract of_rows = row_contract(contract, Input::logits);
  shrink_rows(scores, InputRules(of_rows, Verb::filter));
}

}  // namespace

void shrink_selection(Shrinking<Selection>& shrinking, const Contract& contract) {
  SelectionSearch search(shrinking.best(), [&](const Selection& candidate) {
    const Selection& best = shrinking.best();
    return candidate != best && worth_trying(contract, "vocab", best.vocab, candidate.vocab) &&
           worth_trying(contract, "top_k", best.top_k, candidate.top_k) &&
           shrinking.attempt([&](Selection& recipe) { recipe = candidate; });
  });
  shrink_far(search, &Selection::far);
  shrink_far(search, &Selection::far_dense);
  search.lower(search.best().rows_per_request, 1,
               [](Selection& recipe, int64_t count) { recipe.rows_per_request = count; });
  shrink_height(search, &Selection::rows, &Selection::row_at);
  shrink_fields(search, contract, {.kept = {"vocab", "height", "rows", "tail", "far", "far_dense"}});
  if (search.best().rows.empty()) {
    search.lower(search.best().vocab, 1, [](Selection& recipe, int64_t vocab) { recipe.vocab = vocab; });
    return;
  }
  shrink_lengths(search);
  for (std::size_t i = 0; i < search.best().rows.size(); ++i) {
    search.lower(search.best().rows[i].start, 0,
                 [=](Selection& recipe, int64_t start) { recipe.rows[i].start = start; });
    search.lower(search.best().rows[i].length.value_or(0), 0,
                 [=](Selection& recipe, int64_t length) { recipe.rows[i].length = length; });
  }
  shrink_scores(search, contract);
}

}  // namespace warpsift::sampler
