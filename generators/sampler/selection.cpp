#include "generators/sampler/selection.hpp"

#include <cmath>

#include "generators/far.hpp"
#include "generators/sampler/draw.hpp"
#include "generators/sampler/draw_follow_ups.hpp"
#include "generators/sampler/draw_values.hpp"

namespace warpsift::sampler {
namespace {

/// Of samplers, and of the indexers of sparse attention.
constexpr std::array<int64_t, 7> real_top_k{8, 50, 64, 256, 512, 1024, 2048};

void draw_top_k(Choices& choices, const Contract& contract, Selection& recipe) {
  const bool short_rows = contract.rule<ShortRows>("short_rows") == ShortRows::minus_one;
  const int64_t high = recipe.vocab + (short_rows && choices.one_in(8) ? 8 : 0);
  const int64_t low = choices.one_in(8) ? std::max<int64_t>(1, recipe.vocab - 2) : 1;
  recipe.top_k = draw_size(choices, contract, "top_k", low, high, real_top_k);
  // The limits on k and on the vocabulary outrank the budget, and each may round the other's wish.
  for (int64_t wish = recipe.top_k; !short_rows && recipe.vocab < recipe.top_k && wish <= most_vocab;
       wish *= 2) {
    recipe.vocab = draw_size(choices, contract, "vocab", wish, 2 * wish);
  }
}

int64_t draw_length(Choices& choices, const Contract& contract, const Selection& recipe) {
  const int kind = choices.weighted({6, 2, 1});
  const int64_t length = kind == 0   ? draw_token(choices, recipe.vocab) + 1
                         : kind == 1 ? recipe.top_k + choices.between(-1, 2)
                                     : 0;
  return std::min(std::max(length, least_length(recipe, contract)), recipe.vocab);
}

/// Its patches and ties lie among the scores that compete.
Row draw_scores(Choices& choices, const Domain& domain, const Selection& recipe, int64_t length) {
  const Recipe frame{.dtype = recipe.dtype, .vocab = std::max<int64_t>(1, length)};
  Row row = draw_row(choices, frame, domain);
  if (choices.one_in(2)) plant_tie(choices, frame, recipe.top_k, row);
  if (domain.non_finite >= NonFinite::tolerated && choices.one_in(16)) break_row(choices, frame, row);
  return row;
}

}  // namespace

void RaggedRow::fields(Field& field) {
  scores.fields(field);
  field.optional("length", length);
}

RaggedRow Selection::row_at(int64_t row) const {
  RaggedRow entry = rows[row % std::ssize(rows)];
  entry.scores.variation += row / std::ssize(rows);
  return entry;
}

bool Selection::ragged() const {
  return std::ranges::any_of(rows, [](const RaggedRow& row) { return row.length.has_value(); });
}

int64_t Selection::shortest() const {
  int64_t least = vocab;
  for (const RaggedRow& row : rows) least = std::min(least, row.length.value_or(vocab));
  return least;
}

Recipe Selection::scores() const {
  Recipe whole{.dtype = dtype, .vocab = vocab, .height = height};
  for (const RaggedRow& row : rows) whole.rows.emplace_back(row.scores).settings.top_k = top_k;
  return whole;
}

void Selection::fields(Field& field) {
  bind_value_dtype(field, dtype);
  field.required("vocab", vocab);
  field.required("top_k", top_k);
  field.required("rows", rows);
  field.optional("height", height, std::ssize(rows));
  field.optional("tail", tail);
  field.optional("placement", placement);
  bind_far(field, "far", far);
  bind_integer_dtype(field, "lengths_dtype", lengths_dtype);
  bind_integer_dtype(field, "indices_dtype", indices_dtype);
  field.optional("values", values, true);
  field.optional("alone", alone, false);

  field.check_range("vocab", vocab, 1, most_vocab);
  field.check_range("top_k", top_k, 1, most_vocab);
  field.check_range("height", height, std::ssize(rows), rows.empty() ? 0 : most_rows);
  field.check(height * std::max(vocab + placement.row_gap, top_k) <= most_elements, "height",
              "times vocab or top_k must be at most 2^28, gaps included");
  for (const RaggedRow& row : rows) {
    check_plain_row(field, "rows[]", row.scores, vocab, Input::logits);
    if (row.length) field.check_range("rows[].length", *row.length, 0, vocab);
  }
}

int64_t least_length(const Selection& recipe, const Contract& contract) {
  return contract.rule<ShortRows>("short_rows") == ShortRows::never ? recipe.top_k : 0;
}

std::optional<std::string> outside_selection_form(const Selection& recipe, const Contract& contract) {
  const CallForm form{.dtype = recipe.dtype,
                      .height = recipe.height,
                      .sizes = {{"rows", recipe.height},
                                {"vocab", recipe.vocab},
                                {"top_k", recipe.top_k},
                                {"elements", recipe.height * std::max(recipe.vocab, recipe.top_k)}},
                      .index_dtypes = {recipe.lengths_dtype, recipe.indices_dtype},
                      .placements = {recipe.placement},
                      .arguments = {{"lengths", recipe.ragged()}}};
  if (auto reason = outside(form, contract)) return reason;
  if (recipe.far > 0) {
    const Layout rows = recipe.placement.matrix(recipe.dtype, recipe.height, recipe.vocab);
    if (auto reason = outside_rows_apart(rows, recipe.far, "row_stride", contract)) return reason;
  }
  if (recipe.shortest() < least_length(recipe, contract)) return "it takes no row shorter than top_k";
  return std::nullopt;
}

std::optional<std::string> outside_selection(const Selection& recipe, const Contract& contract) {
  if (auto reason = outside_selection_form(recipe, contract)) return reason;
  const auto non_finite = contract.rule<NonFinite>("non_finite");
  if (non_finite >= NonFinite::tolerated) return std::nullopt;
  const Recipe scores = recipe.scores();
  for (int64_t row = 0; row < recipe.height; ++row) {
    for (const float value : values_of(scores, scores.row_at(row))) {
      if (!(value < INFINITY)) return "it takes no NaN or +inf";
      if (value == -INFINITY && non_finite == NonFinite::never) return "it takes no -inf";
    }
  }
  return std::nullopt;
}

Selection draw_selection(Choices& choices, const Scope& scope) {
  const Contract& contract = scope.contract;
  const Contract of_rows = row_contract(contract, Input::logits);
  const Domain domain(of_rows, Verb::filter);
  Selection recipe{.dtype = draw_value_dtype(choices, contract)};
  recipe.vocab = draw_vocab(choices, scope, domain);
  draw_top_k(choices, contract, recipe);
  recipe.height = draw_batch_height(choices, scope, std::max(recipe.vocab, recipe.top_k));

  const bool ragged = contract.takes("lengths") && !choices.one_in(3);
  if (recipe.height > 0) recipe.rows.resize(choices.between(1, std::min(recipe.height, most_drawn_entries)));
  for (RaggedRow& row : recipe.rows) {
    if (ragged) row.length = draw_length(choices, contract, recipe);
    row.scores = draw_scores(choices, domain, recipe, row.length.value_or(recipe.vocab));
  }
  if (ragged && !choices.one_in(4))
    recipe.tail = choices.pick({largest_of(recipe.dtype), INFINITY, NAN, 0.0F});

  recipe.placement = draw_input_placement(choices, contract, recipe.vocab);
  if (contract.takes("lengths")) recipe.lengths_dtype = draw_integer_dtype(choices, contract);
  recipe.indices_dtype = draw_integer_dtype(choices, contract);
  recipe.values = !contains(contract.omissible, "values") || !choices.one_in(4);
  recipe.alone = draw_alone(choices, contract);
  draw_far(choices, scope, recipe.far, [&] { return !outside_selection(recipe, contract); });
  return recipe;
}

}  // namespace warpsift::sampler
