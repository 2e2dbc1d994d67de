#include "harness/ops/sampler/select/judge.hpp"

#include <fmt/format.h>

#include <cmath>

#include "harness/ops/sampler/common/ranking_figure.hpp"
#include "harness/run/claims.hpp"
#include "reference/sampler/select/reference.hpp"

namespace warpsift::sampler {
namespace {

/// One row of a finished call.
struct SelectedRow {
  SelectedRow(const Selection& recipe, const Call& call, int64_t row)
      : call(call), number(row), scores(recipe.length_of(row)) {
    call.before("scores").read({row, recipe.start_of(row)}, scores);
    const Tensor indices = call.after("indices");
    for (int64_t place = 0; place < recipe.top_k; ++place) {
      (place < std::ssize(scores) ? picks : filler).push_back(indices.integer({row, place}));
    }
    if (!call.has("values")) return;
    values.resize(picks.size());
    call.after("values").read({row}, values);
  }

  std::string index_text(int64_t index) const {
    return fmt::format("index {} (score {})", index, scores[index]);
  }

  /// Of the scores that equal the last to be selected, how many are not selected.
  int64_t tied_and_left_out() const {
    if (picks.empty()) return 0;
    float cut = INFINITY;
    for (const int64_t index : picks) cut = std::min(cut, scores[index]);
    return std::ranges::count_if(scores, [=](float score) { return score >= cut; }) - std::ssize(picks);
  }

  Elements places(int64_t first, int64_t count = 1) const { return {"indices", {number, first}, count}; }
  Elements all_picks() const { return places(0, std::ssize(picks)); }

  const Call& call;
  int64_t number;
  std::vector<float> scores;  ///< Those that compete.
  std::vector<int64_t> picks;
  std::vector<int64_t> filler;  ///< What follows the picks of a short row.
  std::vector<float> values;
};

Failure misselected(const char* rule, std::string summary, std::string expected, std::string actual) {
  return {Check::oracle, rule, std::move(summary), std::move(expected), std::move(actual)};
}

Figure selection_figure(const SelectedRow& row, Inversion wrong) {
  const auto expected = [&](int index) {
    if (index == wrong.better) return Figure::Cell{"selected", Mark::strong};
    return index == wrong.worse ? Figure::Cell{fmt::format("after {}", wrong.better), Mark::faint}
                                : Figure::Cell{};
  };
  const auto actual = [&](int index) {
    const bool picked = contains(row.picks, index);
    const bool blamed = index == wrong.better || index == wrong.worse;
    return Figure::Cell{picked ? "selected" : "left out", blamed   ? Mark::wrong
                                                          : picked ? Mark::strong
                                                                   : Mark::faint};
  };
  return ranking_figure({row.number,
                         row.scores,
                         "index",
                         "score",
                         std::ssize(row.picks),
                         {static_cast<int>(wrong.better), static_cast<int>(wrong.worse)},
                         expected,
                         actual});
}

std::optional<Failure> judge_indices(const SelectedRow& row) {
  const int64_t length = std::ssize(row.scores);
  if (const auto place = first_invalid_pick(row.picks, length)) {
    const int64_t index = row.picks[*place];
    const std::string actual = fmt::format("index {}{}", index, index >= 0 && index < length ? " again" : "");
    return claiming(
        misselected("indices",
                    fmt::format("place {} holds {}, and the row's length is {}", *place, actual, length),
                    fmt::format("distinct indices from 0 to {}", length - 1), actual),
        row.call,
        index >= 0 && index < length ? row.all_picks().count(index, 0, 1)
                                     : row.places(*place).are_within(0, length - 1));
  }
  for (const int64_t index : row.filler) {
    if (index == -1) continue;
    return claiming(
        misselected("filler",
                    fmt::format("the places after its {} scores must hold -1; got {}", length, index), "-1",
                    fmt::to_string(index)),
        row.call, row.places(length, std::ssize(row.filler)).are(-1));
  }
  return std::nullopt;
}

std::optional<Failure> judge_ranking(const SelectedRow& row, const SelectRules& rules) {
  if (const auto wrong = wrongly_left_out(row.scores, row.picks, rules)) {
    const std::string better = row.index_text(wrong->better);
    const std::string worse = row.index_text(wrong->worse);
    const bool tie = row.scores[wrong->better] == row.scores[wrong->worse];
    return with_figure(
        claiming(misselected(
                     "selection",
                     fmt::format("top_k = {} selected {} and left out {}{}", row.picks.size(), worse, better,
                                 tie ? fmt::format(", against top_k_ties = {}", name_of(rules.ties)) : ""),
                     better, worse),
                 row.call, row.all_picks().include(wrong->better), {row.all_picks().include(wrong->worse)}),
        selection_figure(row, *wrong));
  }
  if (const auto wrong = wrongly_ordered(row.scores, row.picks, rules)) {
    const std::string better = row.index_text(wrong->better);
    const std::string worse = row.index_text(wrong->worse);
    const int64_t place = std::ranges::find(row.picks, wrong->worse) - row.picks.begin();
    return claiming_otherwise(misselected("order",
                                          fmt::format("{} comes before {}, against order = {}", worse, better,
                                                      name_of(rules.order)),
                                          better + " first", worse + " first"),
                              row.call, row.places(place, 2));
  }
  for (std::size_t place = 0; place < row.values.size(); ++place) {
    const float score = row.scores[row.picks[place]];
    if (reports_score(row.values[place], score, rules)) continue;
    const auto at = static_cast<int64_t>(place);
    Condition reported = Elements{"values", {row.number, at}}.are(score);
    if (score != 0 && reports_score(0, score, rules)) reported.values.push_back({0, 0});
    return claiming(misselected("values",
                                fmt::format("place {} holds {}, but its value is {}", place,
                                            row.index_text(row.picks[place]), row.values[place]),
                                fmt::to_string(score), fmt::to_string(row.values[place])),
                    row.call, reported, as_seen(row.call, row.places(at)));
  }
  return std::nullopt;
}

void note_selection(const Selection& recipe, Features& features) {
  const auto dtype = static_cast<int64_t>(recipe.dtype);
  features.note_count("vocab", recipe.vocab);
  features.note_count("rows", recipe.height);
  features.note_count("top_k", recipe.top_k);
  features.note("row stride past a vector", dtype * 8 + (recipe.vocab + recipe.placement.row_gap) % 8);
  features.note("offset", dtype * 8 + recipe.placement.offset % 8);
  if (recipe.far > 0) features.note("far", recipe.far >> 31);
  if (recipe.far_dense > 0) features.note("far_dense", recipe.far_dense >> 31);
  if (recipe.rows_per_request > 1 && recipe.height > 0)
    features.note_count("rows per request", recipe.rows_per_request);
  if (recipe.max_length) features.note_count("max_length", *recipe.max_length);
}

void note_selected_row(const Selection& recipe, const SelectedRow& row, Features& features) {
  const int64_t length = std::ssize(row.scores);
  features.note("length past a vector", (length < recipe.vocab ? 8 : 0) + length % 8);
  if (const int64_t start = recipe.start_of(row.number); start > 0)
    features.note("start past a vector", start % 8);
  features.note("length against k", std::clamp<int64_t>(length - recipe.top_k, -2, 2));
  features.note_count("tie at the cut", row.tied_and_left_out());
  if (row.picks.empty() || !features.worth(length)) return;
  // Scores that share their leading bits crowd one bin of a radix select.
  const float pick = row.scores[row.picks.back()];
  features.note_count("near a pick", std::ranges::count_if(row.scores, [=](float score) {
                        return std::abs(score - pick) <= std::abs(pick) / 64;
                      }));
}

}  // namespace

Verdict judge_select(const Selection& recipe, const Contract& contract, const Call& call,
                     Features& features) {
  const SelectRules rules{contract.rule<SelectTies>("top_k_ties"), contract.rule<SelectOrder>("order"),
                          contract.rule<SignedZeros>("signed_zeros"),
                          contract.rule<Subnormals>("subnormals")};
  const bool always_valid = contract.rule<NonFinite>("non_finite") == NonFinite::valid_token;
  note_selection(recipe, features);
  for (int64_t index = 0; index < recipe.height; ++index) {
    const SelectedRow row(recipe, call, index);
    const bool ranked = std::ranges::none_of(row.scores, [](float score) { return std::isnan(score); });
    std::optional<Failure> wrong;
    if (ranked || always_valid) wrong = judge_indices(row);
    if (ranked && !wrong) wrong = judge_ranking(row, rules);
    if (wrong) {
      wrong->summary = fmt::format("row {}: {}", index, wrong->summary);
      return Verdict::fail(std::move(*wrong));
    }
    if (!ranked) features.note("NaN row");
    if (ranked && features.wanted() && index < std::ssize(recipe.rows))
      note_selected_row(recipe, row, features);
  }
  return Verdict::pass();
}

}  // namespace warpsift::sampler
