#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "generators/noise.hpp"
#include "reference/sampler/common/outputs.hpp"
#include "reference/sampler/common/ranking.hpp"
#include "tests/catch.hpp"

namespace warpsift::sampler {
namespace {

using Values = std::vector<float>;
/// Sets of tokens, each written as its digits in order.
using Sets = std::set<std::string>;

/// Every set of tokens that the reference accepts as the survivors of a short row with no mask in it.
Sets accepted(const Values& values, const Filters& filters, const Rules& rules) {
  Scratch scratch(values.size());
  const Weights row(values, filters.temperature, rules);
  const Survivors survivors = find_survivors(row, filters, scratch);
  Sets sets;
  for (unsigned set = 0; set < 1U << values.size(); ++set) {
    Values out(values.size(), dropped_mark(Form::masked, rules));
    std::string name;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if ((set >> i & 1U) == 0) continue;
      out[i] = static_cast<float>(values[i] / row.divisor());
      name += static_cast<char>('0' + i);
    }
    if (!find_violation(row, survivors, {Form::masked, DType::float32, out}, scratch)) sets.insert(name);
  }
  return sets;
}

/// The manual's definition, for integer weights: every descending order, and every count that the rules
/// allow.
Sets defined(const Values& weights, int k, double p, const Rules& rules) {
  const int size = static_cast<int>(weights.size());
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  Sets sets;
  do {
    if (!std::ranges::is_sorted(order, std::greater(), [&](int token) { return weights[token]; })) continue;
    // The counts that a cut after `count` of the first `seen` tokens allows in this order.
    const auto counts = [&](int count, int seen, bool lowest_ids, bool split, bool whole) {
      int end = count;
      while (end < seen && weights[order[end]] == weights[order[count - 1]]) ++end;
      std::vector<int> allowed;
      for (int i = 0; i < count && lowest_ids; ++i) {
        for (int j = count; j < end; ++j) {
          if (weights[order[i]] == weights[order[j]] && order[i] > order[j]) return allowed;
        }
      }
      for (int n = split ? count : end; n <= (whole ? end : count); ++n) allowed.push_back(n);
      return allowed;
    };
    const TopKTies k_ties = rules.top_k_ties;
    const TopPTies p_ties = rules.top_p_ties;
    for (const int after_k : counts(k, size, k_ties == TopKTies::lowest_index, k_ties != TopKTies::keep_all,
                                    k_ties >= TopKTies::keep_all)) {
      const int seen = rules.filter_order == FilterOrder::joint ? size : after_k;
      double total = 0;
      for (int i = 0; i < seen; ++i) total += weights[order[i]];
      int count = 1;
      for (double ahead = weights[order[0]]; count < seen; ahead += weights[order[count++]]) {
        if (rules.top_p_edge == TopPEdge::exceed ? ahead > p * total : ahead >= p * total) break;
      }
      for (const int after_p : counts(count, seen, p_ties == TopPTies::lowest_index,
                                      p_ties != TopPTies::keep_all, p_ties >= TopPTies::keep_all)) {
        std::string name;
        for (int i = 0; i < std::min(after_k, after_p); ++i) name += static_cast<char>('0' + order[i]);
        std::ranges::sort(name);
        sets.insert(name);
      }
    }
  } while (std::ranges::next_permutation(order).found);
  return sets;
}

TEST_CASE("Each top-k tie rule allows its own sets of survivors") {
  const Values row{1, 5, 1, 1, 0};
  const Filters two{.top_k = 2};
  CHECK(accepted(row, two, {.top_k_ties = TopKTies::lowest_index}) == Sets{"01"});
  CHECK(accepted(row, two, {.top_k_ties = TopKTies::any_k}) == Sets{"01", "12", "13"});
  CHECK(accepted(row, two, {.top_k_ties = TopKTies::keep_all}) == Sets{"0123"});
  CHECK(accepted(row, two, {.top_k_ties = TopKTies::unspecified}) ==
        Sets{"01", "12", "13", "012", "013", "123", "0123"});
  CHECK(accepted(row, {.top_k = 9}, {}) == Sets{"01234"});
}

TEST_CASE("The greedy rule is separate from the tie rule, for k = 1 and for T = 0") {
  const Values row{0, 5, 1, 5};
  for (const Filters& greedy : {Filters{.top_k = 1}, Filters{.temperature = 0, .top_k = 3}}) {
    CHECK(accepted(row, greedy, {.top_k_ties = TopKTies::keep_all, .greedy = Greedy::first_argmax}) ==
          Sets{"1"});
    CHECK(accepted(row, greedy, {.top_k_ties = TopKTies::keep_all, .greedy = Greedy::any_argmax}) ==
          Sets{"1", "3"});
    CHECK(accepted(row, greedy, {.top_k_ties = TopKTies::keep_all, .greedy = Greedy::tie_rule}) ==
          Sets{"13"});
  }
}

TEST_CASE("Four equal logits with p = 0.5 tell the libraries apart, with no tolerance") {
  const Values row{0, 0, 0, 0};
  const Filters half{.top_p = 0.5};
  CHECK(accepted(row, half, {.top_p_ties = TopPTies::any_order}) == Sets{"01", "02", "03", "12", "13", "23"});
  CHECK(accepted(row, half, {.top_p_edge = TopPEdge::exceed}) == Sets{"012"});
  CHECK(accepted(row, half, {.top_p_ties = TopPTies::keep_all}) == Sets{"0123"});
  CHECK(accepted(row, half, {.top_p_edge = TopPEdge::either}) == Sets{"01", "012"});
}

TEST_CASE("An edge that rounding leaves open allows both answers, and one just beside it does not") {
  const Values row{0, 0, 0};
  CHECK(accepted(row, {.top_p = 1.0F / 3}, {}) == Sets{"0", "01"});
  CHECK(accepted(row, {.top_p = 0.33332}, {}) == Sets{"0"});
  CHECK(accepted(row, {.top_p = 0.33335}, {}) == Sets{"01"});
  CHECK(accepted(row, {.top_p = 0.33335}, {.working_dtype = DType::bfloat16}) == Sets{"0", "01"});
  CHECK(accepted({0, -30}, {.top_p = 1}, {}) == Sets{"01"});
  CHECK(accepted({0, -30}, {.top_p = 1}, {.top_p_one = TopPOne::rounded}) == Sets{"0", "01"});
  CHECK(accepted({0, 3, 1}, {.top_p = 0}, {}) == Sets{"1"});
}

TEST_CASE("A parallel scan may lose the order of tokens that weigh less than its rounding") {
  const Values row{0, -30, -31};
  const Rules scan{.top_p_one = TopPOne::rounded};
  CHECK(accepted(row, {.top_p = 1}, scan) == Sets{"0", "01", "02", "012"});
  CHECK(accepted({0, -1, -31}, {.top_p = 1}, scan) == Sets{"01", "012"});
  Rules serial = scan;
  serial.summation = Summation::serial;
  CHECK(accepted(row, {.top_p = 1}, serial) == Sets{"0", "01", "012"});
  Rules threshold = scan;
  threshold.top_p_ties = TopPTies::keep_all;
  CHECK(accepted(row, {.top_p = 1}, threshold) == Sets{"0", "01", "012"});
}

TEST_CASE("The order of the filters decides the mass that top-p sees") {
  const Values row{0.4F, 0.3F, 0.2F, 0.1F};
  CHECK(accepted(row, {.top_k = 2, .top_p = 0.55}, {.probs = true}) == Sets{"0"});
  CHECK(accepted(row, {.top_k = 2, .top_p = 0.55}, {.probs = true, .filter_order = FilterOrder::joint}) ==
        Sets{"01"});
  CHECK(accepted(row, {.top_p = 0.55, .min_p = 0.6}, {.probs = true}) == Sets{"01"});
  CHECK(accepted(row, {.top_p = 0.55, .min_p = 0.6},
                 {.probs = true, .filter_order = FilterOrder::min_p_first}) == Sets{"0"});
}

TEST_CASE("Top-p on probabilities that do not sum to 1 is relative or absolute") {
  const Values row{0.2F, 0.15F, 0.1F, 0.05F};
  CHECK(accepted(row, {.top_p = 0.38}, {.probs = true}) == Sets{"0"});
  CHECK(accepted(row, {.top_p = 0.38}, {.probs = true, .top_p_mass = TopPMass::absolute}) == Sets{"012"});
  CHECK(accepted(row, {.top_p = 0.38}, {.probs = true, .top_p_mass = TopPMass::either}) ==
        Sets{"0", "01", "012"});
}

TEST_CASE("Min-p keeps what weighs at least its share of the maximum, after temperature") {
  CHECK(accepted({0, -1, -2}, {.min_p = 0.3}, {}) == Sets{"01"});
  CHECK(accepted({0, -1, -2}, {.temperature = 2, .min_p = 0.3}, {}) == Sets{"012"});
  CHECK(accepted({3, 1, 3}, {.min_p = 1}, {}) == Sets{"02"});
  CHECK(accepted({0.5F, 0.25F, 0.125F, 0.125F}, {.min_p = 0.5}, {.probs = true}) == Sets{"01"});
}

TEST_CASE("Distinct logits may tie only where the contract lets rounding merge them") {
  const Values close{1, std::nextafter(1.0F, 2.0F), 0};
  const Rules scaled{.top_k_ranks = Ranks::scaled};
  CHECK(accepted(close, {.temperature = 0.7, .top_k = 1}, {}) == Sets{"1"});
  CHECK(accepted(close, {.top_k = 1}, scaled) == Sets{"1"});
  CHECK(accepted(close, {.temperature = 0.7, .top_k = 1}, scaled) == Sets{"0", "1"});
  CHECK(accepted({0, -300, -200}, {.top_k = 2}, scaled) == Sets{"02"});
  CHECK(accepted({0, -300, -200}, {.top_k = 2}, {.top_k_ranks = Ranks::probability}) == Sets{"01", "02"});

  CHECK(accepted({-0.0F, 0.0F}, {.top_k = 1}, {}) == Sets{"0"});
  CHECK(accepted({-0.0F, 0.0F}, {.top_k = 1}, {.signed_zeros = SignedZeros::either}) == Sets{"0", "1"});
  CHECK(accepted({0, 1e-40F}, {.top_k = 1}, {}) == Sets{"1"});
  CHECK(accepted({0, 1e-40F}, {.top_k = 1}, {.subnormals = Subnormals::flushed}) == Sets{"0", "1"});
}

TEST_CASE("The reference accepts the sets that a brute-force definition gives") {
  SeededChoices choices(1);
  for (int trial = 0; trial < 1500; ++trial) {
    Values weights(choices.between(1, 5), 1);
    for (std::size_t left = 8 - weights.size(); left > 0; --left) weights[choices.below(weights.size())] += 1;
    const int size = static_cast<int>(weights.size());
    const Rules rules{.probs = true,
                      .top_k_ties = static_cast<TopKTies>(choices.below(4)),
                      .greedy = Greedy::tie_rule,
                      .top_p_edge = static_cast<TopPEdge>(choices.below(2)),
                      .top_p_ties = static_cast<TopPTies>(choices.below(4)),
                      .filter_order = static_cast<FilterOrder>(choices.below(2))};
    const auto k = static_cast<int>(choices.one_in(3) ? size : choices.between(1, size));
    // Eighths lie on an edge, which only a total of 8 decides exactly. Seventeenths lie on none.
    const bool on_edge = k == size || rules.filter_order == FilterOrder::joint;
    const double p = choices.one_in(4)
                         ? 1
                         : static_cast<double>(choices.between(1, on_edge ? 7 : 16)) / (on_edge ? 8 : 17);

    Values probs = weights;
    for (float& prob : probs) prob /= 8;
    const Sets by_reference = accepted(probs, {.top_k = k, .top_p = p}, rules);
    const Sets by_definition = defined(weights, k, p, rules);
    CAPTURE(trial, weights, k, p, by_reference, by_definition);
    REQUIRE(std::ranges::includes(by_reference, by_definition));
    // When top-k may split a tie as it likes, the reference bounds what top-p then does.
    const bool top_k_is_fixed =
        rules.top_k_ties == TopKTies::lowest_index || rules.top_k_ties == TopKTies::keep_all;
    if (top_k_is_fixed || k == size || p == 1) REQUIRE(by_reference == by_definition);
  }
}

TEST_CASE("Cuts by count and by mass agree with a full sort on long rows") {
  SeededChoices choices(2);
  for (int trial = 0; trial < 200; ++trial) {
    Values values(choices.spread(1, 3000));
    const int64_t levels = choices.spread(1, 10000);
    for (float& value : values) value = static_cast<float>(choices.between(0, levels));
    const std::vector<double> weights(values.begin(), values.end());
    Values sorted = values;
    std::ranges::sort(sorted, std::greater());
    Scratch scratch(values.size());
    CAPTURE(trial);

    const int64_t count = choices.spread(1, std::ssize(values));
    const Cut cut = cut_at_count(values, count, scratch);
    REQUIRE(cut.count == count);
    REQUIRE(cut.value == sorted[count - 1]);
    REQUIRE(cut.above == std::ranges::find(sorted, cut.value) - sorted.begin());
    REQUIRE(cut.tied == std::ranges::count(sorted, cut.value));

    const double mass = std::accumulate(sorted.begin(), sorted.begin() + count, 0.0);
    REQUIRE(mass_of_first(values, weights.data(), count, scratch) == mass);
    if (cut.value == 0) continue;
    const auto [shortest, longest] = cuts_at_mass(values, weights.data(), mass, mass + 0.5, scratch);
    REQUIRE(shortest.count == count);
    REQUIRE(longest.count ==
            (count == std::ssize(values) || sorted[count] == 0 ? std::ssize(values) : count + 1));
  }
}

TEST_CASE("Weights agree with std::exp, and the top-p tolerance stays far below length times epsilon") {
  Values values(262144);
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = 20 - static_cast<float>(i) / 512;
  values.back() = -infinity;
  const Rules rules{.summation = Summation::tiled, .exp_error = ExpError::unshifted};
  const Weights row(values, 0.8, rules);
  std::vector<double> weights(values.size());
  row.weigh(values, weights.data());
  double worst = 0;
  for (std::size_t i = 0; i + 1 < values.size(); i += 7)
    worst = std::max(worst, std::abs(weights[i] / std::exp((values[i] - 20.0) / 0.8) - 1));
  CHECK(worst < 1e-12);
  CHECK(weights.front() == 1);
  CHECK(weights.back() == 0);
  CHECK(row.mass_error(262144) < 262144 * unit_roundoff(DType::float32) / 100);
}

}  // namespace
}  // namespace warpsift::sampler
