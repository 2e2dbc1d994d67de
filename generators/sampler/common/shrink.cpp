#include "generators/sampler/common/shrink.hpp"

#include <bit>

#include "generators/far.hpp"
#include "generators/sampler/common/shrink_passes.hpp"

namespace warpsift::sampler {
namespace {

using Search = Shrinking<Recipe>;

void shrink_plumbing(Search& search, const Contract& contract) {
  // Log-probs show the whole distribution, so that a failure no longer depends on a lucky draw.
  search.attempt([](Recipe& recipe) { recipe.log_probs = true; });
  search.attempt([](Recipe& recipe) { recipe.garbage = 0; });
  shrink_far(search, &Recipe::far);
  shrink_far(search, &Recipe::far_output);
  shrink_far(search, &Recipe::far_dense);
  shrink_request_map(search);
  for (const auto placement : {&Recipe::input_placement, &Recipe::output_placement}) {
    for (const auto size : {&Placement::row_gap, &Placement::offset}) {
      search.lower(search.best().*placement.*size, 0,
                   [=](Recipe& recipe, int64_t value) { recipe.*placement.*size = value; });
    }
  }
  for (const auto dtype : {&Recipe::top_k_dtype, &Recipe::indices_dtype, &Recipe::tokens_dtype}) {
    search.attempt([=](Recipe& recipe) { recipe.*dtype = DType::int32; });
  }
  search.attempt([](Recipe& recipe) { recipe.offset = 0; });
  search.attempt([&](Recipe& recipe) { recipe.dtype = plainest(contract.dtypes, DType::float32); });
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

/// The batch must repeat no entry.
void erase_rows(Recipe& recipe, int64_t first, int64_t count) {
  if (count == recipe.height) return;
  if (recipe.draws.empty()) uncount(recipe, first, count);
  recipe.rows.erase(recipe.rows.begin() + first, recipe.rows.begin() + first + count);
  recipe.height -= count;
  for (Draw& draw : recipe.draws) {
    if (draw.row >= first) draw.row = std::max<int64_t>(0, draw.row - count);
  }
}

/// Makes every row of the batch a variation of the one behind the last real output, where a failure lies once
/// the batch is as short as it can be.
void keep_last_row(Recipe& recipe, int64_t height) {
  if (recipe.real_outputs() == 0) return;
  const int64_t output = recipe.real_outputs() - 1;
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
  search.lower(search.best().real_rows.value_or(0), 0,
               [](Recipe& recipe, int64_t real) { recipe.real_rows = real; });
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
      recipe.draws.erase(recipe.draws.begin() + first, recipe.draws.begin() + first + count);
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
void shrink_one_setting(Search& search, Settings start, Apply apply) {
  const auto attempt = [&](auto edit) {
    return search.attempt([&](Recipe& recipe) { apply(recipe, edit); });
  };
  const auto simplify = [&](float value, std::initializer_list<float> usual, auto member) {
    for (const float plain : plainer_than(value, usual)) {
      if (attempt([&](Settings& settings) { settings.*member = plain; })) return;
    }
  };
  if (!attempt([](Settings& settings) { settings.min_p = 0; }) && start.min_p != 0) {
    simplify(start.min_p, {1, 0.5F}, &Settings::min_p);
  }
  if (!attempt([](Settings& settings) { settings.top_p.reset(); }) && start.top_p) {
    simplify(*start.top_p, {0.5F}, &Settings::top_p);
  }
  if (!attempt([](Settings& settings) { settings.top_k.reset(); }) && start.top_k) {
    search.lower(*start.top_k, 1, [&](Recipe& recipe, int64_t k) {
      apply(recipe, [=](Settings& settings) { settings.top_k = k; });
    });
  }
  if (attempt([](Settings& settings) { settings.temperature = 1; })) return;
  if (start.temperature == 0) {
    attempt([](Settings& settings) { settings = {.top_k = 1}; });
  } else if (start.temperature != 1) {
    simplify(start.temperature, {2, 0.5F}, &Settings::temperature);
  }
}

void shrink_settings(Search& search) {
  if (search.best().rows.empty()) return;
  // All at once first, since a scalar cannot differ between rows.
  const Settings first = search.best().rows.front().settings;
  bool uniform = true;
  Recipe::each_settings(search.best(),
                        [&](const Settings& settings) { uniform = uniform && settings == first; });
  if (uniform) {
    shrink_one_setting(search, first, [](Recipe& recipe, auto edit) { Recipe::each_settings(recipe, edit); });
    if (search.best().rows.size() == 1 && search.best().draws.empty()) return;
  }
  for (std::size_t i = 0; i < search.best().rows.size(); ++i) {
    shrink_one_setting(search, search.best().rows[i].settings,
                       [=](Recipe& recipe, auto edit) { edit(recipe.rows[i].settings); });
  }
  for (std::size_t i = 0; i < search.best().draws.size(); ++i) {
    if (!search.best().draws[i].settings ||
        search.attempt([=](Recipe& recipe) { recipe.draws[i].settings.reset(); }))
      continue;
    shrink_one_setting(search, *search.best().draws[i].settings,
                       [=](Recipe& recipe, auto edit) { edit(*recipe.draws[i].settings); });
  }
}

}  // namespace

void shrink_recipe(Shrinking<Recipe>& shrinking, const Contract& contract) {
  const Domain domain(contract, shrinking.best().verb);
  const bool seeded = contract.takes("seed") || contract.takes("seeds") || contract.takes("uniforms");
  const auto still_fails = [&](Recipe candidate) {
    const Recipe& best = shrinking.best();
    candidate.seed = best.seed;
    if (candidate == best) return false;
    // Each new vocabulary may cost a compilation.
    if (candidate.vocab != best.vocab && contains(contract.recompiles_on, "vocab") &&
        contract.limit("vocab").values.empty() &&
        !std::has_single_bit(static_cast<uint64_t>(candidate.vocab))) {
      return false;
    }
    // With only a token to judge, a smaller case may need another seed to show the same fault.
    const bool by_luck = seeded && !contract.passes("log_probs", candidate.log_probs);
    for (int tries = by_luck ? 4 : 1; tries > 0; --tries) {
      if (shrinking.attempt([&](Recipe& recipe) { recipe = candidate; })) return true;
      candidate.seed = (candidate.seed + 1) % 1000;
    }
    return false;
  };

  Search search(shrinking.best(), still_fails);
  shrink_plumbing(search, contract);
  shrink_batch(search);
  shrink_settings(search);
  shrink_rows(search, domain);
  for (uint64_t seed = 0; seed < std::min<uint64_t>(8, shrinking.best().seed); ++seed) {
    shrinking.attempt([=](Recipe& recipe) { recipe.seed = seed; });
  }
}

}  // namespace warpsift::sampler
