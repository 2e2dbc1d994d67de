#include "generators/sampler/select/recipe.hpp"

#include <cmath>

#include "generators/far.hpp"
#include "generators/sampler/common/dense_far.hpp"
#include "generators/sampler/common/draw.hpp"
#include "generators/sampler/common/draw_follow_ups.hpp"
#include "generators/sampler/common/draw_values.hpp"

namespace warpsift::sampler {
namespace {

/// The values of k in samplers, and in the indexers of sparse attention.
constexpr std::array<int64_t, 7> typical_top_k{8, 50, 64, 256, 512, 1024, 2048};

void draw_top_k(Choices& choices, const Contract& contract, Selection& recipe) {
  const bool short_rows = contract.rule<ShortRows>("short_rows") == ShortRows::minus_one;
  const int64_t high = recipe.vocab + (short_rows && choices.one_in(8) ? 8 : 0);
  const int64_t low = choices.one_in(8) ? std::max<int64_t>(1, recipe.vocab - 2) : 1;
  recipe.top_k = draw_size(choices, contract, "top_k", low, high, typical_top_k);
  // A kernel that takes only a large k would otherwise get little but short rows, from which it selects
  // nothing.
  if (short_rows && recipe.top_k > high && !choices.one_in(4))
    recipe.vocab =
        draw_size(choices, contract, "vocab", recipe.top_k, std::min(16 * recipe.top_k, most_vocab));
  // The limits on k and on the vocabulary take precedence over the budget. They may round the vocabulary
  // below k, so ask for more until it holds k scores.
  for (int64_t wanted = recipe.top_k; !short_rows && recipe.vocab < recipe.top_k && wanted <= most_vocab;
       wanted *= 2) {
    recipe.vocab = draw_size(choices, contract, "vocab", wanted, 2 * wanted);
  }
}

int64_t draw_length(Choices& choices, const Contract& contract, const Selection& recipe) {
  const int kind = choices.weighted({6, 2, 1});
  const int64_t length = kind == 0   ? draw_token(choices, recipe.vocab) + 1
                         : kind == 1 ? recipe.top_k + choices.between(-1, 2)
                                     : 0;
  return std::min(std::max(length, least_entry_length(recipe, contract)), recipe.vocab);
}

/// Speculative decoding gives a request a few rows. They must divide the batch, and all be long enough.
int64_t draw_rows_per_request(Choices& choices, const Contract& contract, const Selection& recipe) {
  if (!contract.takes("rows_per_request") || !choices.one_in(2)) return 1;
  int64_t count = choices.between(2, 8);
  while (count > 1 && (recipe.height % count != 0 || least_length(recipe, contract) + count > recipe.vocab))
    --count;
  return count;
}

/// Draws the bound on the lengths, and where each row starts.
void draw_windows(Choices& choices, const Contract& contract, Selection& recipe) {
  int64_t longest = 1;
  for (const RaggedRow& row : recipe.rows) longest = std::max(longest, row.length.value_or(recipe.vocab));
  if (contract.takes("max_length") && !choices.one_in(4))
    recipe.max_length = choices.one_in(3) ? choices.between(longest, recipe.vocab) : longest;
  if (!contract.takes("starts") || choices.one_in(4)) return;
  for (RaggedRow& row : recipe.rows)
    row.start =
        draw_token(choices, recipe.vocab - std::max<int64_t>(1, row.length.value_or(recipe.vocab)) + 1);
}

/// The entry that says where a row starts and ends.
const RaggedRow& last_of_request(const Selection& recipe, int64_t row) {
  const int64_t last = row - row % recipe.rows_per_request + recipe.rows_per_request - 1;
  return recipe.rows[last % std::ssize(recipe.rows)];
}

/// Draws a row whose patches and ties lie within its first `length` scores, which are those that compete.
Row draw_scores(Choices& choices, const InputRules& rules, const Selection& recipe, int64_t length) {
  const Recipe frame{.dtype = recipe.dtype, .vocab = std::max<int64_t>(1, length)};
  Row row = draw_row(choices, frame, rules);
  if (choices.one_in(2)) plant_tie(choices, frame, recipe.top_k, row);
  if (rules.non_finite >= NonFinite::tolerated && choices.one_in(16)) break_row(choices, frame, row);
  return row;
}

}  // namespace

void RaggedRow::fields(Field& field) {
  scores.fields(field);
  field.optional("length", length);
  field.optional("start", start, 0);
}

RaggedRow Selection::row_at(int64_t row) const {
  RaggedRow entry = rows[row % std::ssize(rows)];
  entry.scores.variation += row / std::ssize(rows);
  if (rows_per_request > 1) entry = {entry.scores, length_of(row), start_of(row)};
  return entry;
}

int64_t Selection::length_of(int64_t row) const {
  const RaggedRow& last = last_of_request(*this, row);
  const int64_t later_rows = rows_per_request - 1 - row % rows_per_request;
  return std::max<int64_t>(0, last.length.value_or(vocab - last.start) - later_rows);
}

int64_t Selection::start_of(int64_t row) const { return last_of_request(*this, row).start; }

bool Selection::shifted() const {
  return std::ranges::any_of(rows, [](const RaggedRow& row) { return row.start > 0; });
}

bool Selection::ragged() const {
  return rows_per_request > 1 ||
         std::ranges::any_of(rows, [](const RaggedRow& row) { return row.length.has_value(); });
}

int64_t Selection::shortest() const {
  int64_t least = vocab;
  for (int64_t row = 0; row < std::min(height, std::ssize(rows) * rows_per_request); ++row)
    least = std::min(least, length_of(row));
  return least;
}

Layout Selection::layout(const Contract& contract) const {
  Placement aligned = placement;
  if (contract.rule<RowAlignment>("row_alignment") == RowAlignment::bytes_16) {
    const int64_t vector = 16 / size_of(dtype);
    const auto rounded_up = [=](int64_t count) { return (count + vector - 1) / vector * vector; };
    aligned = {rounded_up(vocab + placement.row_gap) - vocab, rounded_up(placement.offset)};
  }
  return aligned.matrix(dtype, height, vocab);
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
  field.optional("rows_per_request", rows_per_request, 1);
  field.optional("max_length", max_length);
  bind_index_dtype(field, "lengths_dtype", lengths_dtype);
  bind_index_dtype(field, "indices_dtype", indices_dtype);
  field.optional("values", values, true);
  field.optional("alone", alone, false);

  field.check_range("vocab", vocab, 1, most_vocab);
  field.check_range("top_k", top_k, 1, most_vocab);
  field.check_range("height", height, std::ssize(rows), rows.empty() ? 0 : most_rows);
  field.check(height * std::max(vocab + placement.row_gap, top_k) <= most_elements, "height",
              "times vocab or top_k must be at most 2^28, gaps included");
  field.check_range("rows_per_request", rows_per_request, 1, most_rows);
  field.check(height % rows_per_request == 0, "rows_per_request", "must divide the height");
  bind_far_dense(field, far_dense, vocab + placement.row_gap);
  field.check(far_dense == 0 || (far == 0 && rows_per_request == 1), "far_dense",
              "goes with neither far nor rows_per_request");
  if (max_length) field.check_range("max_length", *max_length, 1, vocab);
  for (const RaggedRow& row : rows) {
    check_plain_row(field, "rows[]", row.scores, vocab, Input::logits);
    field.check_range("rows[].start", row.start, 0, vocab - 1);
    if (row.length) field.check_range("rows[].length", *row.length, 0, vocab - row.start);
    field.check(row.length.value_or(vocab - row.start) <= max_length.value_or(vocab), "max_length",
                "must be at least every row's length");
  }
}

int64_t least_length(const Selection& recipe, const Contract& contract) {
  return contract.rule<ShortRows>("short_rows") == ShortRows::never ? recipe.top_k : 0;
}

int64_t least_entry_length(const Selection& recipe, const Contract& contract) {
  const int64_t least = least_length(recipe, contract);
  return least == 0 ? 0 : least + recipe.rows_per_request - 1;
}

std::optional<std::string> outside_selection_form(const Selection& recipe, const Contract& contract) {
  const CallForm form{.dtype = recipe.dtype,
                      .index_dtypes = {recipe.lengths_dtype, recipe.indices_dtype},
                      .sizes = {{"rows", recipe.height},
                                {"vocab", recipe.vocab},
                                {"top_k", recipe.top_k},
                                {"elements", recipe.height * std::max(recipe.vocab, recipe.top_k)}},
                      .placements = {recipe.placement},
                      .arguments = {{"lengths", recipe.ragged()},
                                    {"starts", recipe.shifted()},
                                    {"max_length", recipe.max_length.has_value()},
                                    {"rows_per_request", recipe.rows_per_request > 1}}};
  if (auto reason = outside_rows(form, contract)) return reason;
  const Layout scores = recipe.layout(contract);
  if (recipe.far > 0) {
    if (auto reason = outside_rows_apart(scores, recipe.far, "row_stride", contract)) return reason;
  }
  if (recipe.far_dense > 0) {
    const int64_t unused = rows_to_reach(recipe.far_dense, scores.strides[0]);
    const Shape picks{recipe.height, recipe.top_k};
    if (auto reason = outside_dense_far(
            {scores, Layout::dense(DType::int64, picks), Layout::dense(recipe.dtype, picks)}, unused,
            contract))
      return reason;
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
  const InputRules rules(of_rows, Verb::filter);
  Selection recipe{.dtype = draw_value_dtype(choices, contract)};
  recipe.vocab = draw_vocab(choices, scope, rules);
  draw_top_k(choices, contract, recipe);
  recipe.height = draw_batch_height(choices, scope, std::max(recipe.vocab, recipe.top_k));

  const bool ragged = contract.takes("lengths") && !choices.one_in(3);
  if (ragged) recipe.rows_per_request = draw_rows_per_request(choices, contract, recipe);
  if (recipe.height > 0) recipe.rows.resize(choices.between(1, std::min(recipe.height, most_drawn_entries)));
  for (RaggedRow& row : recipe.rows) {
    if (ragged) row.length = draw_length(choices, contract, recipe);
    row.scores = draw_scores(choices, rules, recipe, row.length.value_or(recipe.vocab));
  }
  if (ragged && !choices.one_in(4))
    recipe.tail = choices.pick({largest_of(recipe.dtype), INFINITY, NAN, 0.0F});

  draw_windows(choices, contract, recipe);
  recipe.placement = draw_input_placement(choices, contract, recipe.vocab);
  if (contract.takes("lengths") || contract.takes("starts"))
    recipe.lengths_dtype = draw_integer_dtype(choices, contract);
  recipe.indices_dtype = draw_integer_dtype(choices, contract);
  recipe.values = !contains(contract.omissible, "values") || !choices.one_in(4);
  recipe.alone = draw_alone(choices, contract);
  const auto fits = [&] { return !outside_selection(recipe, contract); };
  draw_far(choices, scope, recipe.far, fits);
  if (recipe.rows_per_request == 1) draw_far_dense(choices, scope, recipe.vocab, recipe.far_dense, fits);
  return recipe;
}

}  // namespace warpsift::sampler
