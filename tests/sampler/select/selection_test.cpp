#include <cmath>
#include <numeric>

#include "generators/noise.hpp"
#include "harness/run/pieces.hpp"
#include "tests/catch.hpp"
#include "tests/sampler/common/driver.hpp"

namespace warpsift::sampler::test {
namespace {

constexpr const char* op = "sampler.select";
using Picks = std::vector<int64_t>;

/// Answers row 0 with these indices, and these values if there are any.
HostKernel answer(const Picks& picks, const std::vector<double>& values = {}) {
  return [=](const Call& call) {
    for (int64_t i = 0; i < std::ssize(picks); ++i) call.after("indices").set_integer({0, i}, picks[i]);
    for (int64_t i = 0; i < std::ssize(values); ++i) call.after("values").set_number({0, i}, values[i]);
  };
}

/// Selects by sorting each row. `overrun` scores past a row's length compete too, and it rounds each start
/// down to a multiple of `vector`.
HostKernel sorting(const Contract& contract, int64_t overrun = 0, int64_t vector = 1) {
  const bool highest = contract.rule_text("top_k_ties") == "highest_index";
  const bool by_index = contract.rule_text("order") == "by_index";
  return [=](const Call& call) {
    const Tensor scores = call.before("scores");
    const int64_t k = call.before("top_k").integer();
    for (int64_t row = 0; row < scores.size(0); ++row) {
      const int64_t at = rows_before(call, "indices") + row;
      const int64_t start = call.has("starts") ? call.before("starts").integer({at}) / vector * vector : 0;
      const int64_t length =
          call.has("lengths") ? call.before("lengths").integer({at}) : scores.size(1) - start;
      Picks picks(std::min(length + overrun, scores.size(1) - start));
      std::iota(picks.begin(), picks.end(), 0);
      const auto larger = [&](int64_t a, int64_t b) {
        return std::fmin(scores.number({row, start + a}), INFINITY) >
               std::fmin(scores.number({row, start + b}), INFINITY);
      };
      if (highest) std::reverse(picks.begin(), picks.end());
      std::stable_sort(picks.begin(), picks.end(), larger);
      picks.resize(std::min({k, length, std::ssize(picks)}));
      std::sort(picks.begin(), picks.end());
      if (!by_index) std::stable_sort(picks.begin(), picks.end(), larger);
      picks.resize(k, -1);
      for (int64_t i = 0; i < k; ++i) {
        call.after("indices").set_integer({row, i}, picks[i]);
        if (call.has("values") && picks[i] >= 0)
          call.after("values").set_number({row, i}, scores.number({row, start + picks[i]}));
      }
    }
  };
}

std::string rule_for(const char* contract, const char* recipe, const HostKernel& kernel) {
  const Driver driver(op, contract);
  return driver.broken_rule(driver.recipe(recipe), kernel);
}

TEST_CASE("A selection is judged among the scores within the row's length") {
  const char* contract = R"({"arguments": ["lengths", "values"], "short_rows": "minus_one"})";
  const char* ragged = R"({"vocab": 5, "top_k": 2, "rows": [{"values": [3, 1, 4, 2, 9], "length": 4}]})";
  CHECK(rule_for(contract, ragged, answer({0, 2}, {3, 4})) == "none");
  CHECK(rule_for(contract, ragged, answer({4, 2}, {9, 4})) == "indices");
  CHECK(rule_for(contract, ragged, answer({2, 2}, {4, 4})) == "indices");
  CHECK(rule_for(contract, ragged, answer({2, -1}, {4, 0})) == "indices");
  CHECK(rule_for(contract, ragged, answer({2, 3}, {4, 2})) == "selection");
  CHECK(rule_for(contract, ragged, answer({0, 2}, {4, 3})) == "values");
  const char* too_short = R"({"vocab": 3, "top_k": 2, "rows": [{"length": 1}]})";
  CHECK(rule_for(contract, too_short, answer({0, -1}, {0})) == "none");
  CHECK(rule_for(contract, too_short, answer({0, 1}, {0})) == "filler");
}

TEST_CASE("A row's scores lie from its start on, and its indices count from there") {
  const char* contract = R"({"arguments": ["lengths", "starts"]})";
  const char* recipe =
      R"({"vocab": 4, "top_k": 1, "tail": 9, "rows": [{"values": [3, 4, 0, 0], "start": 1, "length": 2}]})";
  std::vector<float> scores(4);
  CHECK(rule_for(contract, recipe, [&](const Call& call) {
          call.before("scores").read({0}, scores);
          answer({1})(call);
        }) == "none");
  CHECK(scores == std::vector<float>{9, 3, 4, 9});
  CHECK(rule_for(contract, recipe, answer({2})) == "indices");

  const Driver driver(op, contract);
  CHECK(driver.repro(sorting(driver.contract)) == "none");
  CHECK(driver.repro(sorting(driver.contract, 0, 4)).find(R"("start":1)") != std::string::npos);
}

TEST_CASE("Lengths rise within a request and stay under max_length, and rows are aligned as declared") {
  const Driver driver(op, R"({"arguments": ["lengths", "max_length", "rows_per_request"],
      "short_rows": "minus_one", "row_alignment": "bytes_16", "layouts": ["row_stride", "offset"]})");
  int grouped = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const std::any drawn = driver.draw(seed, 256);
    Call call;
    driver.op.expand(
        driver.op.at_step(drawn, {Action::replay, 0, static_cast<int64_t>(seed % 2)}, driver.contract),
        driver.contract, call);
    const Layout& layout = call.before("scores").layout();
    REQUIRE((layout.strides[0] % 4 == 0 && layout.offset % 4 == 0));
    const Tensor lengths = call.before("lengths");
    const int64_t count = call.before("rows_per_request").integer();
    grouped += count > 1 ? 1 : 0;
    REQUIRE(lengths.size(0) % count == 0);
    for (int64_t row = 0; row < lengths.size(0); ++row) {
      REQUIRE(lengths.integer({row}) <= call.before("max_length").integer());
      if ((row + 1) % count != 0)
        REQUIRE(lengths.integer({row}) == std::max<int64_t>(0, lengths.integer({row + 1}) - 1));
    }
  }
  CHECK(grouped > 10);
}

TEST_CASE("A selection from dense far rows is judged after its unused rows") {
  const Driver driver(op, R"({"arguments": ["lengths", "values"], "layouts": ["far"]})");
  const std::any recipe = driver.recipe(
      R"({"vocab": 4, "top_k": 2, "far_dense": 64,
          "rows": [{"pattern": "bell", "length": 3}, {"pattern": "ramp"}]})");
  CHECK(driver.outside(recipe) == "inside");
  CHECK(driver.broken_rule(recipe, sorting(driver.contract)) == "none");
  CHECK(Driver(op, R"({"arguments": ["lengths"]})").outside(recipe) == "it lacks the layout far");
}

TEST_CASE("Zeros, subnormals and NaN are selected as the contract says") {
  const char* zeros = R"({"vocab": 2, "top_k": 1, "rows": [{"values": ["-0", 0]}]})";
  CHECK(rule_for(R"({"top_k_ties": "lowest_index"})", zeros, answer({1})) == "none");
  CHECK(rule_for(R"({"top_k_ties": "lowest_index", "signed_zeros": "equal"})", zeros, answer({1})) ==
        "selection");
  const char* tiny = R"({"vocab": 2, "top_k": 1, "rows": [{"values": [0, 1e-40]}]})";
  CHECK(rule_for("{}", tiny, answer({0})) == "none");
  CHECK(rule_for(R"({"subnormals": "exact"})", tiny, answer({0})) == "selection");
  const char* broken = R"({"vocab": 2, "top_k": 1, "rows": [{"values": ["nan", 1]}]})";
  CHECK(rule_for(R"({"non_finite": "tolerated"})", broken, answer({7})) == "none");
  CHECK(rule_for(R"({"non_finite": "valid_token"})", broken, answer({7})) == "indices");
}

TEST_CASE("Of all triples of indices, exactly those pass that begin some ranking of the row") {
  const std::array<int, 5> scores{1, 2, 1, 2, 1};
  for (const std::string ties : {"lowest_index", "highest_index", "any_k"}) {
    for (const std::string order : {"stable", "descending", "by_index", "unspecified"}) {
      std::set<Picks> allowed;
      Picks ranking{0, 1, 2, 3, 4};
      do {
        if (!std::is_sorted(ranking.begin(), ranking.end(), [&](int64_t a, int64_t b) {
              if (scores[a] != scores[b]) return scores[a] > scores[b];
              return ties != "any_k" && (ties == "lowest_index" ? a < b : a > b);
            })) {
          continue;
        }
        Picks picks(ranking.begin(), ranking.begin() + 3);
        std::sort(picks.begin(), picks.end());
        do {
          const bool descending = scores[picks[2]] == 1;
          if (order == "unspecified" || (order == "descending" && descending) ||
              (order == "stable" && descending && picks[0] < picks[1]) ||
              (order == "by_index" && std::is_sorted(picks.begin(), picks.end()))) {
            allowed.insert(picks);
          }
        } while (std::next_permutation(picks.begin(), picks.end()));
      } while (std::next_permutation(ranking.begin(), ranking.end()));

      const Driver driver(op, R"({"top_k_ties": ")" + ties + R"(", "order": ")" + order + R"("})");
      const std::any recipe =
          driver.recipe(R"({"vocab": 5, "top_k": 3, "rows": [{"values": [1, 2, 1, 2, 1]}]})");
      for (int64_t code = 0; code < 125; ++code) {
        const Picks picks{code % 5, code / 5 % 5, code / 25};
        CAPTURE(ties, order, code);
        REQUIRE((driver.broken_rule(recipe, answer(picks)) == "none") == allowed.contains(picks));
      }
    }
  }
}

TEST_CASE("Drawn and stepped selections are inside their contract, survive JSON, and pass a sort") {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    SeededChoices choices(seed);
    const Driver driver(op, choices, {"rows", "vocab", "top_k"});
    const std::any drawn = driver.draw(seed, draw_elements(choices, driver.contract, 1 << 10));
    CAPTURE(seed);
    for (const std::any& recipe :
         {drawn, driver.op.at_step(drawn, {Action::replay, 0, 3}, driver.contract)}) {
      REQUIRE(driver.outside(recipe) == "inside");
      REQUIRE(driver.digest(driver.recipe(driver.text(recipe))) == driver.digest(recipe));
      REQUIRE(driver.broken_rule(recipe, sorting(driver.contract)) == "none");
    }
  }
}

TEST_CASE("A wrong selection shrinks to two scores") {
  const Driver driver(op, R"({"arguments": ["lengths"], "top_k_ties": "lowest_index"})");
  CHECK(driver.repro(sorting(Driver(op, R"({"top_k_ties": "highest_index"})").contract)) ==
        R"({"vocab":2,"top_k":1,"rows":[{"values":[0,0]}]})");
  CHECK(driver.repro(sorting(driver.contract, 1)) ==
        R"({"vocab":2,"top_k":1,"rows":[{"values":[0,1],"length":1}]})");
}

TEST_CASE("A selection expands to the bits that it always did") {
  const Driver driver(op, R"({"arguments": ["lengths", "values"], "index_dtypes": ["int32", "int64"]})");
  const std::any recipe =
      driver.recipe(R"({"dtype": "bfloat16", "vocab": 37, "top_k": 3, "height": 5, "tail": "inf",
      "placement": {"row_gap": 3, "offset": 1}, "lengths_dtype": "int64",
      "rows": [{"pattern": "bell", "seed": 1, "length": 20}, {"pattern": "levels"}]})");
  CHECK(driver.digest(recipe) == 0x2AC5F3C749E9339DU);
  CHECK(driver.digest(driver.op.at_step(recipe, {Action::replay, 0, 2}, driver.contract)) ==
        0xC1E165892508F8C1U);
}

TEST_CASE("A bad selection is refused, and one outside the contract says why") {
  const Driver driver(op, "{}");
  for (const auto& [json, cause] :
       {std::pair{R"({"vocab": 2, "top_k": 0, "rows": [{}]})", "top_k"},
        {R"({"vocab": 2, "top_k": 1, "rows": [{"length": 3}]})", "length"},
        {R"({"vocab": 2, "top_k": 1, "rows": [{"values": [1]}]})", "vocab values"},
        {R"({"vocab": 2, "top_k": 1, "rows": [{"top_p": 0.5}]})", "top_p"},
        {R"({"vocab": 2, "top_k": 1000000, "height": 1000, "rows": [{}]})", "2^28"}}) {
    CAPTURE(json);
    CHECK(driver.error(json).find(cause) != std::string::npos);
  }
  const auto reason = [&](const char* json) { return driver.outside(driver.recipe(json)); };
  CHECK(reason(R"({"vocab": 2, "top_k": 3, "rows": [{}]})") == "it takes no row shorter than top_k");
  CHECK(reason(R"({"vocab": 2, "top_k": 1, "rows": [{"length": 1}]})") == "it takes no lengths");
  CHECK(reason(R"({"vocab": 2, "top_k": 1, "rows": [{"value": "nan"}]})") == "it takes no NaN or +inf");
}

}  // namespace
}  // namespace warpsift::sampler::test
