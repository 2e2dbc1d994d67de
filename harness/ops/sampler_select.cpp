// sampler.select: the indices and values of the k largest scores of each row.
#include <fmt/format.h>

#include <cmath>

#include "generators/far.hpp"
#include "generators/noise.hpp"
#include "generators/sampler/selection.hpp"
#include "harness/op.hpp"
#include "harness/ops/sampler/alone.hpp"
#include "harness/ops/sampler/notables.hpp"
#include "harness/ops/sampler/ranking_figure.hpp"
#include "harness/run/claims.hpp"
#include "reference/sampler/selection.hpp"

namespace warpsift::sampler {
namespace {

/// One row of a finished call.
struct SelectedRow {
  SelectedRow(const Selection& recipe, const Call& call, int64_t row)
      : call(call), number(row), scores(recipe.length_of(row)) {
    call.before("scores").read({row}, scores);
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

Failure failure(const char* rule, std::string summary, std::string expected, std::string actual) {
  return {Check::oracle, rule, std::move(summary), std::move(expected), std::move(actual)};
}

Figure picture(const SelectedRow& row, Inversion wrong) {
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
        failure("indices",
                fmt::format("place {} holds {}, and the row's length is {}", *place, actual, length),
                fmt::format("distinct indices from 0 to {}", length - 1), actual),
        row.call,
        index >= 0 && index < length ? row.all_picks().count(index, 0, 1)
                                     : row.places(*place).are_within(0, length - 1));
  }
  for (const int64_t index : row.filler) {
    if (index == -1) continue;
    return claiming(
        failure("filler", fmt::format("the places after its {} scores must hold -1; got {}", length, index),
                "-1", fmt::to_string(index)),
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
        claiming(
            failure("selection",
                    fmt::format("top_k = {} selected {} and left out {}{}", row.picks.size(), worse, better,
                                tie ? fmt::format(", against top_k_ties = {}", name_of(rules.ties)) : ""),
                    better, worse),
            row.call, row.all_picks().include(wrong->better), {row.all_picks().include(wrong->worse)}),
        picture(row, *wrong));
  }
  if (const auto wrong = wrongly_ordered(row.scores, row.picks, rules)) {
    const std::string better = row.index_text(wrong->better);
    const std::string worse = row.index_text(wrong->worse);
    const int64_t place = std::ranges::find(row.picks, wrong->worse) - row.picks.begin();
    return claiming_otherwise(
        failure("order",
                fmt::format("{} comes before {}, against order = {}", worse, better, name_of(rules.order)),
                better + " first", worse + " first"),
        row.call, row.places(place, 2));
  }
  for (std::size_t place = 0; place < row.values.size(); ++place) {
    const float score = row.scores[row.picks[place]];
    if (reports_score(row.values[place], score, rules)) continue;
    const auto at = static_cast<int64_t>(place);
    Condition reported = Elements{"values", {row.number, at}}.are(score);
    if (score != 0 && reports_score(0, score, rules)) reported.values.push_back({0, 0});
    return claiming(failure("values",
                            fmt::format("place {} holds {}, but its value is {}", place,
                                        row.index_text(row.picks[place]), row.values[place]),
                            fmt::to_string(score), fmt::to_string(row.values[place])),
                    row.call, reported, as_seen(row.call, row.places(at)));
  }
  return std::nullopt;
}

void note_batch(const Selection& recipe, Features& features) {
  const auto dtype = static_cast<int64_t>(recipe.dtype);
  features.note_count("vocab", recipe.vocab);
  features.note_count("rows", recipe.height);
  features.note_count("top_k", recipe.top_k);
  features.note("row stride past a vector", dtype * 8 + (recipe.vocab + recipe.placement.row_gap) % 8);
  features.note("offset", dtype * 8 + recipe.placement.offset % 8);
  if (recipe.far > 0) features.note("far", recipe.far >> 31);
}

void note_row(const Selection& recipe, const SelectedRow& row, Features& features) {
  const int64_t length = std::ssize(row.scores);
  features.note("length past a vector", (length < recipe.vocab ? 8 : 0) + length % 8);
  features.note("length against k", std::clamp<int64_t>(length - recipe.top_k, -2, 2));
  features.note_count("tie at the cut", row.tied_and_left_out());
  if (row.picks.empty() || !features.worth(length)) return;
  // Scores that share their leading bits crowd one bin of a radix select.
  const float pick = row.scores[row.picks.back()];
  features.note_count("near a pick", std::ranges::count_if(row.scores, [=](float score) {
                        return std::abs(score - pick) <= std::abs(pick) / 64;
                      }));
}

struct Select {
  using Recipe = Selection;

  static OpSpec spec() {
    constexpr bool optional = true;
    constexpr bool probed = true;
    return {
        .name = "sampler.select",
        .summary = "Gives the indices and values of the k largest scores of each row",
        .arguments = {{"scores", Role::input, !optional, "dtype [rows, vocab]", "What is ranked"},
                      {"top_k", Role::input, !optional, "host int64", "How many to select from each row"},
                      {"lengths", Role::input, optional, "index [rows]",
                       "Only this many scores of a row compete"},
                      {"indices", Role::output, !optional, "index [rows, top_k]",
                       "Where the selected scores are"},
                      {"values", Role::output, optional, "dtype [rows, top_k]", "The selected scores"}},
        .dtypes = {DType::float32, DType::float16, DType::bfloat16},
        .layouts = {"row_stride", "offset", "far"},
        .sizes = {"rows", "vocab", "top_k"},
        .rules = {rule_of("top_k_ties", SelectTies::any_k, "Which of the scores tied at the cut are selected",
                          probed),
                  rule_of("order", SelectOrder::unspecified, "How the selected scores are listed", probed),
                  rule_of("signed_zeros", SignedZeros::either, "Whether +0 and -0 tie", probed),
                  rule_of("subnormals", Subnormals::flushed, "Whether subnormal scores may be taken for 0"),
                  rule_of("short_rows", ShortRows::never, "Whether a row may have fewer than k scores"),
                  rule_of("non_finite", NonFinite::masks, "Which scores occur that are not finite"),
                  rule_of("empty_batch", Permission::never, "Whether rows may be 0")}};
  }

  static constexpr auto draw = draw_selection;
  static constexpr auto notables = select_notables;
  static constexpr auto outside = outside_selection;
  static constexpr auto shrink = shrink_selection;

  static void expand(const Selection& recipe, const Contract& contract, Call& call) {
    const Layout layout = recipe.placement.matrix(recipe.dtype, recipe.height, recipe.vocab);
    const Tensor scores = contract.in_place ? call.in_out("scores", layout) : call.input("scores", layout);
    const sampler::Recipe whole = recipe.scores();
    std::vector<float> values(recipe.vocab);
    for (int64_t row = 0; row < recipe.height; ++row) {
      expand_row(whole, row, values);
      if (recipe.tail) std::fill(values.begin() + recipe.length_of(row), values.end(), *recipe.tail);
      scores.write({row}, values);
    }
    if (recipe.far > 0) call.spread("scores", with_rows_apart(layout, recipe.far));
    call.integer("top_k", recipe.top_k);
    if (contract.passes("lengths", recipe.ragged())) {
      const DType dtype = plainest(contract.index_dtypes, recipe.lengths_dtype);
      const Tensor lengths = call.input("lengths", Layout::dense(dtype, {recipe.height}));
      for (int64_t row = 0; row < recipe.height; ++row) lengths.set_integer({row}, recipe.length_of(row));
    }

    const Shape shape{recipe.height, recipe.top_k};
    call.output("indices", Layout::dense(plainest(contract.index_dtypes, recipe.indices_dtype), shape));
    if (contract.passes("values", recipe.values)) {
      call.output("values", Layout::dense(recipe.dtype, shape),
                  recipe.shortest() < recipe.top_k ? Rows{0, 0} : Rows{});
    }
  }

  static Verdict judge(const Selection& recipe, const Contract& contract, const Call& call,
                       Features& features) {
    const SelectRules rules{contract.rule<SelectTies>("top_k_ties"), contract.rule<SelectOrder>("order"),
                            contract.rule<SignedZeros>("signed_zeros"),
                            contract.rule<Subnormals>("subnormals")};
    const bool always_valid = contract.rule<NonFinite>("non_finite") == NonFinite::valid_token;
    note_batch(recipe, features);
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
      if (ranked && features.wanted() && index < std::ssize(recipe.rows)) note_row(recipe, row, features);
    }
    return Verdict::pass();
  }

  static Verdict follow_up(const Selection& recipe, const Contract& contract, Launcher& launcher,
                           Features& features) {
    if (!recipe.alone || !contract.batch_invariant) return Verdict::pass();
    features.note("row alone");
    const auto is_ranked = [&](int64_t row) {
      const std::vector<float> scores = values_of(recipe.scores(), recipe.row_at(row).scores);
      return std::none_of(scores.begin(), scores.begin() + recipe.length_of(row),
                          [](float score) { return std::isnan(score); });
    };
    const auto expand_alone = [&](int64_t row, Call& call) {
      Selection single = recipe;
      single.height = least_height(contract);
      single.rows = {recipe.row_at(row)};
      single.placement = {};
      single.far = 0;
      expand(single, contract, call);
    };
    // The oracle has tied the values to the indices.
    return check_rows_alone({recipe.height,
                             {},
                             {"indices"},
                             is_ranked,
                             [&](Call& call) { expand(recipe, contract, call); },
                             expand_alone},
                            launcher);
  }

  static Traits traits(const Selection& recipe, const Contract& contract) {
    Traits traits;
    for (const auto& [trait, present] :
         {std::pair{name_of(recipe.dtype), recipe.dtype != plainest(contract.dtypes, DType::float32)},
          {"int64", recipe.lengths_dtype == DType::int64 || recipe.indices_dtype == DType::int64},
          {"strided", recipe.placement != Placement{}},
          {"far", recipe.far > 0},
          {"empty", recipe.height == 0},
          {"ragged", recipe.shortest() < recipe.vocab},
          {"short", recipe.shortest() < recipe.top_k}}) {
      if (present) traits.emplace(trait);
    }
    return traits;
  }

  /// A row of length 0 is this op's padding, and the oracle sees any leak from past a row's length.
  static std::optional<int64_t> padded_height(const Selection&, const Contract&) { return std::nullopt; }
  static std::optional<Selection> with_quiet_padding(const Selection&) { return std::nullopt; }

  static Selection at_step(const Selection& recipe, const Step& step, const Contract& contract) {
    Selection changed = recipe;
    if (step.data == 0) return changed;
    SeededChoices choices(static_cast<uint64_t>(step.data));
    const int64_t least = std::min(least_length(recipe, contract), recipe.vocab);
    for (RaggedRow& row : changed.rows) {
      row.scores.variation += choices.between(1, 1 << 24);
      if (row.length) row.length = choices.between(least, recipe.vocab);
    }
    return changed;
  }
};

}  // namespace
}  // namespace warpsift::sampler

namespace warpsift::ops {

Op sampler_select() { return make_op<sampler::Select>(); }

}  // namespace warpsift::ops
