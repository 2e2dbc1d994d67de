
#include "generators/far.hpp"
#include "generators/sampler/common/draw_follow_ups.hpp"
#include "generators/sampler/common/shrink_passes.hpp"

namespace warpsift::sampler {
namespace {

using Search = Shrinking<Recipe>;

void shrink_call_form(Search& search, const Contract& contract) {
  for (const auto far : {&Recipe::far, &Recipe::far_output, &Recipe::far_dense}) shrink_far(search, far);
  // Leaving out the key `log_probs` turns them on. They show the whole distribution, so a failure no longer
  // needs a lucky draw.
  shrink_fields(search, contract,
                {.kept = {"input", "vocab", "rows", "height", "draws", "far", "far_output", "far_dense",
                          "seed", "trials"}});
}

void set_height(Recipe& recipe, int64_t height) {
  recipe.height = height;
  recipe.rows.resize(std::min(std::ssize(recipe.rows), height));
  for (Draw& draw : recipe.draws) draw.row %= height;
  if (recipe.real_rows) recipe.real_rows = std::min(*recipe.real_rows, recipe.outputs());
}

/// Removes output rows from the count of real ones.
void uncount(Recipe& recipe, int64_t first, int64_t count) {
  if (recipe.real_rows) *recipe.real_rows -= std::clamp<int64_t>(*recipe.real_rows - first, 0, count);
}

/// Removes a run of rows. The batch must have an entry for each of its rows.
void erase_rows(Recipe& recipe, int64_t first, int64_t count) {
  if (count == recipe.height) return;
  if (recipe.draws.empty()) uncount(recipe, first, count);
  erase_run(recipe.rows, first, count);
  recipe.height -= count;
  for (Draw& draw : recipe.draws) {
    if (draw.row >= first) draw.row = std::max<int64_t>(0, draw.row - count);
  }
}

/// Keeps only the entry behind the last real output row. Once the batch is as short as it can be, that is the
/// row that fails.
void keep_last_row(Recipe& recipe, int64_t height) {
  if (recipe.real_row_count() == 0) return;
  const int64_t output = recipe.real_row_count() - 1;
  Row row = recipe.row_at(recipe.source_of(output));
  row.settings = recipe.settings_of(output);
  recipe.rows = {row};
  for (Draw& draw : recipe.draws) draw.settings.reset();
  set_height(recipe, height);
}

void shrink_batch(Search& search) {
  if (search.best().height == 0) return;
  search.attempt([](Recipe& recipe) {
    recipe.real_rows.reset();
    recipe.garbage = 0;
  });
  search.attempt([](Recipe& recipe) {
    recipe.draws.clear();
    set_height(recipe, recipe.height);
  });
  search.lower(std::ssize(search.best().draws), 1, [](Recipe& recipe, int64_t draws) {
    recipe.draws.resize(draws);
    set_height(recipe, recipe.height);
  });
  if (search.best().draws.empty()) search.lower(search.best().height, 1, set_height);
  const bool alone = search.attempt([](Recipe& recipe) {
    keep_last_row(recipe, 1);
    // One row differs from the identity only through a slot before its own.
    if (!recipe.request_ids.is_identity())
      recipe.request_ids = {.unused = 1, .dtype = recipe.request_ids.dtype};
    recipe.draws.clear();
    recipe.real_rows.reset();
    recipe.garbage = 0;
  });
  if (alone || search.attempt([](Recipe& recipe) { keep_last_row(recipe, 1); })) return;
  // With one entry this would only raise its variation, for ever.
  if (search.best().rows.size() > 1) {
    search.attempt([](Recipe& recipe) { keep_last_row(recipe, recipe.height); });
  }
  search.lower(search.best().height, 1, set_height);

  constexpr int64_t readable = 16;
  if (std::ssize(search.best().draws) <= readable) {
    search.drop(std::ssize(search.best().draws), [](Recipe& recipe, int64_t first, int64_t count) {
      if (count == recipe.outputs()) return;
      uncount(recipe, first, count);
      erase_run(recipe.draws, first, count);
    });
  }
  if (search.best().height <= readable) {
    search.drop(search.best().height, [](Recipe& recipe, int64_t first, int64_t count) {
      if (count == recipe.height) return;
      std::vector<Row> rows;
      for (int64_t row = 0; row < recipe.height; ++row) rows.push_back(recipe.row_at(row));
      recipe.rows = std::move(rows);
      erase_rows(recipe, first, count);
    });
  }
}

/// Tries plainer values of `start` on the settings that `apply(recipe, edit)` edits.
template <class Apply>
void shrink_one_setting(Search& search, const Contract& contract, const Settings& start, Apply apply) {
  Shrinking<Settings> settings(start, [&](const Settings& plainer) {
    return search.attempt([&](Recipe& recipe) { apply(recipe, [&](Settings& each) { each = plainer; }); });
  });
  shrink_fields(settings, contract, {.kept = {"uniform", "request_seed"}});
  if (settings.best().temperature == 0) settings.attempt([](Settings& greedy) { greedy = {.top_k = 1}; });
}

void shrink_settings(Search& search, const Contract& contract) {
  if (search.best().rows.empty()) return;
  // All at once first, since a scalar cannot differ between rows.
  const Settings first = search.best().rows.front().settings;
  bool uniform = true;
  Recipe::each_settings(search.best(),
                        [&](const Settings& settings) { uniform = uniform && settings == first; });
  if (uniform) {
    shrink_one_setting(search, contract, first,
                       [](Recipe& recipe, auto edit) { Recipe::each_settings(recipe, edit); });
    if (search.best().rows.size() == 1 && search.best().draws.empty()) return;
  }
  for (std::size_t i = 0; i < search.best().rows.size(); ++i) {
    shrink_one_setting(search, contract, search.best().rows[i].settings,
                       [=](Recipe& recipe, auto edit) { edit(recipe.rows[i].settings); });
  }
  for (std::size_t i = 0; i < search.best().draws.size(); ++i) {
    if (!search.best().draws[i].settings ||
        search.attempt([=](Recipe& recipe) { recipe.draws[i].settings.reset(); }))
      continue;
    shrink_one_setting(search, contract, *search.best().draws[i].settings,
                       [=](Recipe& recipe, auto edit) { edit(*recipe.draws[i].settings); });
  }
}

}  // namespace

void shrink_recipe(Shrinking<Recipe>& shrinking, const Contract& contract) {
  shrinking.attempt([](Recipe& recipe) { recipe.alone = false; });
  shrink_trials(shrinking);
  shrinking.attempt([](Recipe& recipe) {
    Recipe::each_settings(recipe, [](Settings& settings) { settings.uniform.reset(); });
  });
  const bool seeded = contract.takes("seed") || contract.takes("seeds") || contract.takes("uniforms");
  const auto by_luck = [&](const Recipe& recipe) {
    return seeded && !contract.passes("log_probs", recipe.log_probs);
  };
  shrink_seeded(shrinking, contract, by_luck, [&](Search& search) {
    search.attempt([](Recipe& recipe) {
      Recipe::each_settings(recipe, [](Settings& settings) { settings.request_seed.reset(); });
    });
    shrink_call_form(search, contract);
    shrink_batch(search);
    shrink_settings(search, contract);
    shrink_rows(search, InputRules(contract, search.best().verb));
  });
}

}  // namespace warpsift::sampler
