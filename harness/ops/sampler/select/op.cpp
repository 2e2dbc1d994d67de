// sampler.select: the indices and values of the k largest scores of each row.
#include <cmath>

#include "generators/far.hpp"
#include "generators/noise.hpp"
#include "generators/sampler/select/recipe.hpp"
#include "harness/op.hpp"
#include "harness/ops/sampler/common/arguments.hpp"
#include "harness/ops/sampler/common/coverage_goals.hpp"
#include "harness/ops/sampler/common/spec.hpp"
#include "harness/ops/sampler/select/judge.hpp"
#include "harness/run/alone.hpp"
#include "reference/sampler/select/reference.hpp"

namespace warpsift::sampler {
namespace {

/// The arguments that say which scores compete. The unused rows of a far batch get those of its first row.
void add_windows(const Selection& recipe, const Contract& contract, int64_t unused, Call& call) {
  const auto add_list = [&](std::string_view name, bool used, int64_t (Selection::*value_of)(int64_t) const) {
    if (!contract.passes(name, used)) return;
    const DType dtype = preferred_dtype(contract.index_dtypes, recipe.lengths_dtype);
    const Tensor list = call.input(name, Layout::dense(dtype, {unused + recipe.height}));
    for (int64_t at = 0; at < list.size(0); ++at)
      list.set_integer({at}, (recipe.*value_of)(std::max<int64_t>(0, at - unused)));
  };
  add_list("lengths", recipe.ragged(), &Selection::length_of);
  add_list("starts", recipe.shifted(), &Selection::start_of);
  if (contract.passes("max_length", recipe.max_length.has_value()))
    call.integer("max_length", recipe.max_length.value_or(recipe.vocab));
  if (contract.passes("rows_per_request", recipe.rows_per_request > 1))
    call.integer("rows_per_request", recipe.rows_per_request);
}

struct Select {
  using Recipe = Selection;

  static OpSpec spec() {
    constexpr bool optional = true;
    constexpr bool probed = true;
    return {
        .name = "sampler.select",
        .summary = "Gives the indices and values of the k largest scores of each row",
        .arguments = {{"scores", Role::input, !optional, "dtype [rows, vocab]",
                       "The values that are ranked. Under `in_place` the target may overwrite them."},
                      {"top_k", Role::input, !optional, "integer",
                       "How many scores to select from each row."},
                      {"lengths", Role::input, optional, "index [rows]",
                       "How many scores compete, from the row's start on. The rest may hold anything, even "
                       "NaN and +inf. When off, it reaches the end of the row."},
                      {"starts", Role::input, optional, "index [rows]",
                       "Where in its row the first competing score lies. It is 0 when off."},
                      {"max_length", Role::input, optional, "integer",
                       "A bound on every length, also in the replays of a graph. It is `vocab` when off."},
                      {"rows_per_request", Role::input, optional, "integer",
                       "A divisor of `rows`. That many adjacent rows have one start, and each is one score "
                       "shorter than the next, or empty. It is 1 when off."},
                      {"indices", Role::output, !optional, "index [rows, top_k]",
                       "Where the selected scores lie, counted from the row's start."},
                      {"values", Role::output, optional, "dtype [rows, top_k]", "The selected scores."}},
        .dtypes = {DType::float32, DType::float16, DType::bfloat16},
        .layouts = {"row_stride", "offset", "far"},
        .sizes = {"rows", "vocab", "top_k"},
        .height = "rows",
        .rules = {rule_of("top_k_ties", SelectTies::any_k,
                          "Which of the scores tied at the cut are selected.", probed)
                      .weakest("any_k"),
                  rule_of("order", SelectOrder::unspecified,
                          "The order in which the selected scores are listed.\n"
                          "`stable`: from the largest down, and equal ones by rising index.\n"
                          "`descending`: from the largest down.\n"
                          "`by_index`: by rising index.",
                          probed)
                      .weakest("unspecified")
                      .ranked({{"stable", "descending"}}),
                  rule_of("signed_zeros", SignedZeros::either,
                          "Whether +0 and -0 must tie (`equal`), or +0 may rank higher, as it does in a "
                          "radix select (`either`).",
                          probed)
                      .strongest_first(),
                  rule_of("subnormals", Subnormals::flushed,
                          "Whether scores below 2^-126 may be taken for 0.")
                      .strongest_first(),
                  rule_of("short_rows", ShortRows::never,
                          "Whether a row may have fewer than k scores, or none. Such a row lists them all "
                          "and then -1, and the values beside a -1 may be anything.")
                      .strongest_last(),
                  rule_of("row_alignment", RowAlignment::element,
                          "Where a row may begin. With `bytes_16`, the stride and the offset are rounded up "
                          "to multiples of 16 bytes.")
                      .strongest_first(),
                  rule_of("non_finite", NonFinite::masks,
                          "Which scores occur that are not finite.\n"
                          "`masks`: -inf, which is selected like any other score.\n"
                          "`tolerated`: also +inf, which ranks first, and NaN. The result of a row with NaN "
                          "must be written but may be anything.\n"
                          "`valid_token`: the same, but a row with NaN still gives distinct indices within "
                          "its length.")
                      .strongest_last(),
                  rule_of("empty_batch", Permission::never, "Whether `rows` may be 0.").strongest_last()},
        .spell_out = spell_out_rows};
  }

  static constexpr auto draw = draw_selection;
  static constexpr auto coverage_goals = select_coverage_goals;
  static constexpr auto outside = outside_selection;
  static constexpr auto outside_form = outside_selection_form;
  static constexpr auto shrink = shrink_selection;

  static void expand(const Selection& recipe, const Contract& contract, Call& call) {
    const Layout layout = recipe.layout(contract);
    const Tensor scores = call.main_input("scores", layout, contract);
    const sampler::Recipe whole = recipe.scores();
    std::vector<float> values(recipe.vocab);
    for (int64_t row = 0; row < recipe.height; ++row) {
      expand_row(whole, row, values);
      if (recipe.tail) std::fill(values.begin() + recipe.length_of(row), values.end(), *recipe.tail);
      std::ranges::rotate(values, values.end() - recipe.start_of(row));
      scores.write({row}, values);
    }
    if (recipe.far > 0) call.spread("scores", with_rows_apart(layout, recipe.far));
    call.integer("top_k", recipe.top_k);
    const int64_t unused = rows_to_reach(recipe.far_dense, layout.strides[0]);
    add_windows(recipe, contract, unused, call);

    const Shape shape{recipe.height, recipe.top_k};
    call.output("indices",
                Layout::dense(preferred_dtype(contract.index_dtypes, recipe.indices_dtype), shape));
    if (contract.passes("values", recipe.values)) {
      call.output("values", Layout::dense(recipe.dtype, shape),
                  recipe.shortest() < recipe.top_k ? Rows{0, 0} : Rows{});
    }
    put_unused_rows_before({"scores", "indices", "values"}, unused, call);
  }

  static constexpr auto judge = judge_select;

  static Verdict follow_up(const Selection& recipe, const Contract& contract, Launcher& launcher,
                           Features& features) {
    if (!recipe.alone || !contract.batch_invariant) return Verdict::pass();
    const auto is_ranked = [&](int64_t row) {
      const std::vector<float> scores = values_of(recipe.scores(), recipe.row_at(row).scores);
      return std::none_of(scores.begin(), scores.begin() + recipe.length_of(row),
                          [](float score) { return std::isnan(score); });
    };
    const auto expand_alone = [&](int64_t row, Call& call) {
      Selection single = recipe;
      single.height = least_size(contract.limit("rows"));
      single.rows = {recipe.row_at(row)};
      single.far = single.far_dense = 0;
      single.rows_per_request = 1;
      expand(single, contract, call);
    };
    // The judge has already checked the values against the indices, so comparing the indices is enough.
    return check_rows_alone({.real_rows = recipe.height,
                             .has_result = is_ranked,
                             .expand = [&](Call& call) { expand(recipe, contract, call); },
                             .expand_alone = expand_alone,
                             .results = rows_of({"indices"})},
                            launcher, features);
  }

  static Traits traits(const Selection& recipe, const Contract& contract) {
    return traits_where(
        {{name_of(recipe.dtype), recipe.dtype != plainest_dtype(contract.dtypes)},
         {"int64", recipe.lengths_dtype == DType::int64 || recipe.indices_dtype == DType::int64},
         {"strided", recipe.placement != Placement{}},
         {"far", recipe.far > 0 || recipe.far_dense > 0},
         {"starts", recipe.shifted()},
         {"max_length", recipe.max_length.has_value()},
         {"rows_per_request", recipe.rows_per_request > 1},
         {"empty", recipe.height == 0},
         {"ragged", recipe.shortest() < recipe.vocab},
         {"short", recipe.shortest() < recipe.top_k}});
  }

  /// This op has no padding rows. A row of length 0 does their job, and the judge sees any score that leaks
  /// from past a length.
  static Selection at_step(const Selection& recipe, const Step& step, const Contract& contract) {
    Selection changed = recipe;
    if (step.data == 0) return changed;
    SeededChoices choices(static_cast<uint64_t>(step.data));
    const int64_t most = recipe.max_length.value_or(recipe.vocab);
    const int64_t least = least_entry_length(recipe, contract);
    for (RaggedRow& row : changed.rows) {
      row.scores.variation += choices.between(1, 1 << 24);
      if (!row.length) continue;
      // A row with a start keeps one, so that an omissible `starts` stays in the call.
      const int64_t first = std::min<int64_t>(row.start, 1);
      const int64_t longest = std::min(most, recipe.vocab - first);
      row.length = choices.between(std::min(least, longest), longest);
      if (first > 0) row.start = choices.between(first, recipe.vocab - std::max<int64_t>(1, *row.length));
    }
    return changed;
  }
};

}  // namespace
}  // namespace warpsift::sampler

namespace warpsift::ops {

Op sampler_select() { return make_op<sampler::Select>(); }

}  // namespace warpsift::ops
