// The shrinker of sampler.select. The passes on the scores are those of sampler.filter.
#include "generators/far.hpp"
#include "generators/sampler/common/shrink_passes.hpp"
#include "generators/sampler/select/recipe.hpp"

namespace warpsift::sampler {
namespace {

using SelectionSearch = Shrinking<Selection>;

void shrink_plumbing(SelectionSearch& search, const Contract& contract) {
  for (const auto size : {&Placement::row_gap, &Placement::offset}) {
    search.lower(search.best().placement.*size, 0,
                 [=](Selection& recipe, int64_t value) { recipe.placement.*size = value; });
  }
  search.attempt([](Selection& recipe) { recipe.alone = false; });
  search.attempt([](Selection& recipe) { recipe.values = true; });
  search.attempt([](Selection& recipe) { recipe.max_length.reset(); });
  search.attempt([](Selection& recipe) { recipe.lengths_dtype = DType::int32; });
  search.attempt([](Selection& recipe) { recipe.indices_dtype = DType::int32; });
  search.attempt([&](Selection& recipe) { recipe.dtype = plainest(contract.dtypes, DType::float32); });
}

void shrink_batch(SelectionSearch& search) {
  search.lower(search.best().rows_per_request, 1,
               [](Selection& recipe, int64_t count) { recipe.rows_per_request = count; });
  search.lower(search.best().height, 1, [](Selection& recipe, int64_t height) {
    recipe.height = height;
    recipe.rows.resize(std::min(std::ssize(recipe.rows), height));
  });
  if (search.best().height <= 1) return;
  // In a batch that is as short as it can be, the failure lies in the last row.
  const auto keep_last_row = [&](int64_t height) {
    return search.attempt([=](Selection& recipe) {
      recipe.rows = {recipe.row_at(recipe.height - 1)};
      recipe.height = height;
    });
  };
  if (!keep_last_row(1) && search.best().rows.size() > 1) keep_last_row(search.best().height);
}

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

void shrink_starts(SelectionSearch& search) {
  for (std::size_t i = 0; i < search.best().rows.size(); ++i) {
    search.lower(search.best().rows[i].start, 0,
                 [=](Selection& recipe, int64_t start) { recipe.rows[i].start = start; });
  }
}

void shrink_lengths(SelectionSearch& search) {
  if (search.attempt([](Selection& recipe) {
        for (RaggedRow& row : recipe.rows) row.length.reset();
        recipe.tail.reset();
      }) ||
      search.attempt(cut_to_length)) {
    return;
  }
  if (!search.attempt([](Selection& recipe) { recipe.tail.reset(); }) && search.best().tail) {
    search.attempt([](Selection& recipe) { recipe.tail = 100; });
  }
  for (std::size_t i = 0; i < search.best().rows.size(); ++i) {
    search.lower(search.best().rows[i].length.value_or(0), 0,
                 [=](Selection& recipe, int64_t length) { recipe.rows[i].length = length; });
  }
}

/// Takes over what the filter's passes did. A shorter row loses its end, or with `keep_tails` what competes.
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
  shrink_rows(scores, Domain(of_rows, Verb::filter));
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
  shrink_batch(search);
  shrink_plumbing(search, contract);
  search.lower(search.best().top_k, 1, [](Selection& recipe, int64_t k) { recipe.top_k = k; });
  if (search.best().rows.empty()) {
    search.lower(search.best().vocab, 1, [](Selection& recipe, int64_t vocab) { recipe.vocab = vocab; });
    return;
  }
  shrink_starts(search);
  shrink_lengths(search);
  shrink_scores(search, contract);
}

}  // namespace warpsift::sampler
